"""Static pods that run under a UID which is not podwright's own for their manifest."""

import json
from pathlib import Path

from podwright.manifests.other_uids import other_uids
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.pod import FILE
from support import lab, runtime
from support.cluster import FOREVER, holds, pod_spec
from support.manifest_dir import ManifestDir, container_id, entry, in_runtime, manifest

RECORD = Path("/var/lib/kubelet/podwright/adopted-file.json")


def saying(word):
    return pod_spec(f"echo {word}; {FOREVER}")


def uid(pod):
    return pod["metadata"]["uid"]


def test_a_pod_of_the_go_kubelet_1_31_is_kept_until_its_manifest_is_edited():
    with ManifestDir() as pods:
        origin = Origin(lab.env("LAB_NODE"), FILE, str(pods.path / "web.yaml"))
        (read,) = read_manifests(json.dumps(manifest("web", saying("old"))).encode(), "", origin).manifests
        theirs = dict(other_uids(read.identity))[31]
        pods.put("web", saying("old"), uid=theirs)
        first, held = container_id(pods.ready("web")), in_runtime("web")
        lab.run("lab-agent", "kill")
        pods.put("web", saying("old"))
        lab.run("lab-agent", "start")
        assert (uid(pods.ready("web")), in_runtime("web")) == (theirs, held)
        assert lab.run("podwright", "logs", "web") == "old\n"

        lab.run("lab-agent", "kill")
        for each in held:  # As a reboot leaves them.
            runtime.kill(each)
        lab.run("lab-agent", "start")
        again = pods.until("web", lambda pod: holds(pod, "Ready") and container_id(pod) != first)
        assert (uid(again), entry(again)["restartCount"]) == (theirs, 1)

        lab.run("lab-agent", "kill")
        pods.put("web", saying("new"))
        lab.run("lab-agent", "start")
        pods.until("web", lambda pod: uid(pod) != theirs and holds(pod, "Ready"))
        lab.wait_for(lambda: lab.run("podwright", "logs", "web") == "new\n")
        assert not Path("/var/lib/kubelet/pods", theirs).exists()


def test_of_an_unknown_kubelets_pods_those_that_run_their_manifest_are_kept(tmp_path):
    """The directory's path goes into the UID, so the same pods from another directory stand for that kubelet's."""
    with ManifestDir() as pods:
        lab.run("lab-agent", "stop")
        for name, word in {"same": "old", "differs": "new", "edited": "old"}.items():
            pods.put(name, saying(word))
            (tmp_path / f"{name}.yaml").write_text(json.dumps(manifest(name, saying("old"))))
        with lab.agent_configured({"staticPodPath": str(tmp_path)}):
            before = {name: uid(pods.ready(name)) for name in ("same", "differs", "edited")}
            held = in_runtime("same")
            lab.run("lab-agent", "stop")
            RECORD.unlink()
            pods.put("edited", saying("old") | {"hostname": "other"})
        for name in ("differs", "edited"):
            pods.until(name, lambda pod, name=name: uid(pod) != before[name] and holds(pod, "Ready"))
        assert (uid(pods.ready("same")), in_runtime("same")) == (before["same"], held)
        lab.run("lab-agent", "stop")
        (pods.path / "same.yaml").touch()
        lab.run("lab-agent", "start")
        assert (uid(pods.ready("same")), in_runtime("same")) == (before["same"], held)
