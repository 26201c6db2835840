"""The restart rule RestartAllContainers, with no cluster."""

from pathlib import Path

from support import lab, restart_all
from support.cluster import pod_spec
from support.manifest_dir import ManifestDir


def test_all_containers_restart_in_place_also_for_an_exit_while_the_agent_was_down():
    with ManifestDir() as pods:
        pods.put("job", pod_spec(**restart_all.SPEC))
        first = pods.ready("job")
        uid = first["metadata"]["uid"]
        signal = Path("/var/lib/kubelet/pods", uid, "volumes/kubernetes.io~empty-dir/shared/exit")
        signal.touch()
        pods.until("job", restart_all.is_ready_after(1))
        lab.run("lab-agent", "kill")
        signal.touch()
        lab.wait_for(lambda: not signal.exists(), "the container to exit")
        lab.run("lab-agent", "start")
        assert pods.until("job", restart_all.is_ready_after(2))["status"]["podIP"] == first["status"]["podIP"]
        lab.wait_for(lambda: lab.run("podwright", "logs", "job", "-c", "app") == "round\n" * 3)
        assert sorted(each.name for each in Path("/var/log/pods").glob(f"*{uid}/app/*")) == ["1.log", "2.log"]
