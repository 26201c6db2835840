"""What a fake cannot show: that Docker takes the shim's requests, and that they reach the container."""

import json

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from support.cri_contract import fails_with, read_log
from support.registry import PASSWORD, USER, running_registry
from support.shim_contract import each_of, over_spdy

_REPORT = """
id -u; id -G; hostname; cat /etc/resolv.conf /proc/sys/kernel/shm_rmid_forced /data/file
grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | tr '\\t' ' '
echo "$GREETING in $PWD as $$"; wc -c </proc/version
for path in /tmp/x /data/x; do touch $path 2>/dev/null || echo "no $path"; done
"""


async def test_security_settings_mounts_and_limits_reach_the_container(cri, tmp_path):
    (cri.log_root / "data").mkdir(mode=0o777)
    (cri.log_root / "data/file").write_text("mounted\n")
    cri.log_root.chmod(0o755)
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["sethostname"], "action": "SCMP_ACT_ERRNO"}]}
    (tmp_path / "seccomp.json").write_text(json.dumps(profile))
    pod = await cri.sandbox(
        hostname="mine", dns_config={"servers": ["10.96.0.10"]}, linux={"sysctls": {"kernel.shm_rmid_forced": "1"}}
    )
    context = {
        "run_as_user": {"value": 1000},
        "run_as_group": {"value": 2000},
        "supplemental_groups": [3000],
        "readonly_rootfs": True,
        "no_new_privs": True,
        "capabilities": {"drop_capabilities": ["ALL"], "add_capabilities": ["CHOWN"]},
        "masked_paths": ["/proc/version"],
        "seccomp": {"profile_type": "Localhost", "localhost_ref": str(tmp_path / "seccomp.json")},
    }
    confined = await cri.run(
        pod,
        _REPORT,
        working_dir="/bin",
        envs=[{"key": "GREETING", "value": b"a=b"}],
        mounts=[{"host_path": str(cri.log_root / "data"), "container_path": "/data", "readonly": True}],
        linux={"security_context": context},
    )
    limit = {"resources": {"memory_limit_in_bytes": 32 << 20}}
    hungry = await cri.run(pod, "sleep 1; exec dd if=/dev/zero of=/dev/null bs=64M", name="hungry", linux=limit)
    assert [text for _, text in read_log((await cri.exited(confined)).log_path)] == [
        *("1000", "2000 3000", "mine", "nameserver 10.96.0.10", "1", "mounted"),
        *("CapBnd: 0000000000000001", "NoNewPrivs: 1", "Seccomp: 2"),
        *("a=b in /bin as 1", "0", "no /tmp/x", "no /data/x"),
    ]
    assert (await cri.exited(hungry)).exit_code == 137


async def test_a_pulled_image_runs_takes_a_terminal_and_an_attachment_and_is_removed(cri, tmp_path):
    with running_registry(tmp_path, auth=True) as registry:
        image = {"image": registry.push_busybox("team/app:1", user="65534")}
        with fails_with(Code.UNKNOWN):
            await cri(m.PULL_IMAGE, image=image)
        pulled = await cri(m.PULL_IMAGE, image=image, auth={"username": USER, "password": PASSWORD})
        found = (await cri(m.IMAGE_STATUS, image=image)).image
        assert (found.id, found.uid.value) == (pulled.image_ref, 65534)
        assert (
            await cri(
                m.PULL_IMAGE, image={"image": found.repo_digests[0]}, auth={"username": USER, "password": PASSWORD}
            )
        ) == pulled

    container = await cri.run(
        await cri.sandbox(host_network=True), ["cat"], image=found.id, stdin=True, stdin_once=True
    )
    script = "until [ \"$(stty size 2>&1)\" = '40 100' ]; do usleep 100000; done; echo sized"
    url = (await cri(m.EXEC, container_id=container, cmd=["sh", "-c", script], stdout=True, tty=True)).url
    assert await over_spdy(url, sizes=each_of((100, 40))) == (0, b"sized\r\n")
    url = (await cri(m.ATTACH, container_id=container, stdin=True, stdout=True)).url
    assert await over_spdy(url, stdin=each_of(b"hello\n")) == (0, b"hello\n")
    assert (await cri.exited(container)).image_ref == f"docker-pullable://{found.repo_digests[0]}"

    await cri.remove_all()
    await cri(m.REMOVE_IMAGE, image=image)
    assert not (await cri(m.IMAGE_STATUS, image={"image": found.id})).HasField("image")
