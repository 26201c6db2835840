import base64
import json

from support import cluster, lab
from support.manifest_dir import ManifestDir
from support.volume_cluster import bound_claim, mounted_under_root, pod_using, scratch_on_node, shell
from support.volumes import loop_device

# It answers as drivers in the wild do: a failure's JSON goes to standard error.
SHELF = """#!/bin/sh
here=$(dirname "$0"); echo "$@" >>"$here/calls"
case $1 in
init) echo '{"status": "Success", "capabilities": {"attach": false}}';;
mount) case $3 in *broken*) echo '{"status": "Failure", "message": "no such shelf"}' >&2; exit 1;; esac
  mkdir -p "$here/data" && mount --bind "$here/data" "$2" && echo '{"status": "Success"}';;
unmount) umount "$2"; echo '{"status": "Success"}';;
*) echo '{"status": "Not supported"}'; exit 1;;
esac
"""
DISK = """#!/bin/sh
echo "$1" >>"$(dirname "$0")/calls"
case $1 in
init|detach) echo '{"status": "Success"}';;
attach) echo '{"status": "Success", "device": "DEVICE"}';;
*) echo '{"status": "Not supported"}'; exit 1;;
esac
"""


def install(plugins, name, script):
    (directory := plugins / f"lab.local~{name}").mkdir()
    (directory / name).write_text(script)
    (directory / name).chmod(0o755)
    return directory


def test_drivers_mount_for_pods_and_unmount_after_a_restart(ns):
    with (
        scratch_on_node() as plugins,
        loop_device(plugins) as device,
        lab.agent_configured({"volumePluginDir": str(plugins)}),
    ):
        shelf, disk = install(plugins, "shelf", SHELF), install(plugins, "disk", DISK.replace("DEVICE", device))
        ns.create("secrets", "login", type="lab.local/shelf", stringData={"user": "me"})
        source = {"driver": "lab.local/shelf", "options": {"row": "3"}, "secretRef": {"name": "login"}}
        sources = {"inline": {"flexVolume": source}, "claimed": bound_claim(ns, "data", flexVolume=source)}
        pod = pod_using(ns, "web", sources, securityContext={"fsGroup": 2000})
        pod_using(ns, "broken", {"v": {"flexVolume": {"driver": "lab.local/shelf"}}})
        pod_using(ns, "absent", {"v": {"flexVolume": {"driver": "lab.local/absent"}}})
        with ManifestDir() as manifests:
            writer = cluster.container("touch /v/f; ls /v", volumeMounts=[{"name": "v", "mountPath": "/v"}])
            volumes = [{"name": "v", "flexVolume": {"driver": "lab.local/disk"}}]
            manifests.put("writer", cluster.pod_spec(containers=[writer], volumes=volumes, restartPolicy="Never"))
            assert manifests.output("writer") == "f\nlost+found\n"
        steps = ["init", "attach", "waitforattach", "mountdevice", "mount", "unmount", "unmountdevice", "detach"]
        assert (disk / "calls").read_text().split() == steps

        ns.running("web")
        assert shell(ns, "web", "printf kept >/inline/f; stat -c %g /claimed/f") == "2000\n"
        assert "reason: no such shelf" in ns.event("broken", "FailedMount")["message"]
        assert "lab.local/absent is not installed" in ns.event("absent", "FailedMount")["message"]
        [call] = [line for line in (shelf / "calls").read_text().splitlines() if "/inline {" in line]
        own = {"fsType": "", "readwrite": "rw", "pvOrVolumeName": "inline", "mounterArgs.FsGroup": "2000"}
        own |= {"pod.name": "web", "pod.namespace": ns.name, "pod.uid": pod["metadata"]["uid"]}
        own |= {"serviceAccount.name": "default", "secret/user": base64.b64encode(b"me").decode()}
        assert json.loads(call.split(" ", 2)[2]) == {"row": "3"} | {f"kubernetes.io/{k}": v for k, v in own.items()}

        with cluster.agent_down("kill"):
            for name in ("web", "broken", "absent"):
                ns.delete("pods", name, grace_s=0)
        lab.wait_for(lambda: not cluster.traces(pod) and "lab.local" not in str(mounted_under_root()), "the clean-up")
        assert (shelf / "calls").read_text().count("unmount ") == 2
        assert (shelf / "data/f").read_text() == "kept"
