"""Each of the doctor's checks can fail, and then says what to do."""

import json
import os
import socket

from podwright.cli import doctor_checks as checks
from podwright.cli.doctor import kubelet_flags, settings_of_the_unit
from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.rpc.direct import DirectChannel
from podwright.testing.memory_runtime import MemoryRuntime
from podwright.upgrade.root import NodeRoot
from support.certificates import Authority
from support.node_files import HEAD, UNIT, write_files
from support.ports import reserved_port


def failures(findings):
    assert all(bool(each.remedy) == (each.result == "failed") for each in findings)
    return {each.check: each.message for each in findings if each.result == "failed"}


async def test_the_runtime_its_network_and_its_cgroup_driver():
    runtime = MemoryRuntime()
    runtime.network_ready = False

    async def status(request):
        reply = await runtime.handlers[methods.STATUS](request)
        handlers = {"defaultRuntimeName": "runc", "runtimes": {"runc": {"options": {"SystemdCgroup": True}}}}
        reply.info["config"] = json.dumps({"containerd": handlers})
        return reply

    channel = DirectChannel({methods.VERSION: runtime.handlers[methods.VERSION], methods.STATUS: status})
    found = failures(await checks.check_runtime(Settings(), channel))
    assert list(found) == ["network", "cgroups"]
    assert found["cgroups"] == "the kubelet's driver is cgroupfs, and the runtime's is systemd"
    assert list(failures(await checks.check_runtime(Settings(), DirectChannel({})))) == ["runtime"]


def test_swap():
    results = [checks.check_swap(Settings(fail_swap_on=fails), size).result for fails, size in ((1, 0), (1, 9), (0, 9))]
    assert results == ["ok", "failed", "ok"]


def test_a_port_that_someone_else_holds():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        settings = Settings(enable_server=False, healthz_port=holder.getsockname()[1])
        assert failures([checks.check_ports(settings, None)]) == {
            "ports": f"127.0.0.1:{settings.healthz_port} is taken"
        }
        assert checks.check_ports(settings, os.getpid()).result == "ok"


def test_certificates(tmp_path):
    settings, file = Settings(cert_dir=tmp_path), tmp_path / "kubelet-client-current.pem"
    results = [checks.check_certificates(settings).result]
    for content in (Authority().pair("node", "nodes"), Authority().pair("node", "nodes", until_s=-1), b"junk"):
        file.write_bytes(content)
        results.append(checks.check_certificates(settings).result)
    assert results == ["skipped", "ok", "failed", "failed"]


def test_with_no_kubelet_running_the_units_settings_count_and_bad_ones_are_named(tmp_path):
    root, config = NodeRoot(tmp_path), tmp_path / "config.yaml"
    assert settings_of_the_unit(root)[0].startswith("the defaults")
    write_files(tmp_path, {UNIT: f"[Service]\nExecStart=/usr/bin/kubelet --config={config} --port=7\n"})
    assert str(config) in failures(settings_of_the_unit(root)[2])["settings"]
    config.write_text(f"{HEAD}failSwapOn: false\n")
    _, settings, findings = settings_of_the_unit(root)
    assert (settings.port, settings.fail_swap_on, findings) == (7, False, [])


def test_which_process_is_the_kubelet():
    for start in ("/usr/bin/kubelet", "python3 /bin/podwright", "python3 -m podwright", "python podwright kubelet"):
        assert kubelet_flags(f"{start} --config k.yaml".split()) == ["--config", "k.yaml"]
    for other in ("sudo podwright --config k.yaml", "pgrep kubelet -a", "python3 /bin/podwright doctor -o json", ""):
        assert kubelet_flags(other.split()) == []


def test_a_broken_manifest_is_named(tmp_path):
    settings = Settings(static_pod_path=tmp_path / "manifests")
    assert checks.check_manifests(settings).result == "ok"
    write_files(tmp_path, {"manifests/shop.yaml": "kind: [Pod"})
    assert "shop.yaml:" in failures([checks.check_manifests(settings)])["manifests"]


async def test_an_api_server_that_is_away_is_told_in_words(tmp_path):
    with reserved_port() as port:
        cluster = {"name": "a", "cluster": {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}}
        contexts = [{"name": "a", "context": {"cluster": "a", "user": "a"}}]
        users = [{"name": "a", "user": {"token": "t"}}]
        config = {"current-context": "a", "contexts": contexts, "clusters": [cluster], "users": users}
        (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))
        found = failures(await checks.check_api_server(Settings(kubeconfig=kubeconfig)))
    assert found["clock"] == f"cannot ask the API server: cannot reach 127.0.0.1:{port}: Connection refused"
