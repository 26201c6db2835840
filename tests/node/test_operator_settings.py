"""Settings that only podwright has, and its own log, on a real runtime."""

import json

from podwright.model.times import parse_time
from support import lab
from support.cluster import container, pod_spec
from support.manifest_dir import ManifestDir, entry


def test_a_pod_sets_its_own_longest_back_off():
    def pause_s(name):
        waits = json.loads(lab.run("podwright", "explain", name, "-o", "json"))["waits"]
        wait = next((each for each in waits if each["reason"] == "CrashLoopBackOff"), None)
        return wait and round(parse_time(wait["retryAt"]) - parse_time(wait["since"]))

    with ManifestDir() as pods:
        pods.put("usual", pod_spec("exit 1"))
        pods.put("quick", pod_spec("exit 1"), annotations={"podwright/max-restart-period": "2s"})
        assert lab.wait_for(lambda: pause_s("usual")) in (10, 20, 40)
        pods.until("quick", lambda pod: entry(pod)["restartCount"] >= 2)
        assert lab.wait_for(lambda: pause_s("quick")) == 2


def test_a_dry_run_removes_nothing_and_the_keep_list_holds():
    def fates(*flags):
        images = json.loads(lab.run("podwright", "gc", "--all", "-o", "json", *flags))["images"]
        return {name: (each["remove"], each["why"]) for each in images for name in each["names"]}

    kept, spare = "lab.local/base/kept:1", "lab.local/spare:1"
    for name in (kept, spare):
        lab.load_image(name, {"/name": name.encode()})
    with lab.agent_configured(flags=["--image-keep", "lab.local/base/*"]), ManifestDir() as pods:
        pods.put("user", pod_spec())
        pods.ready("user")
        forecast = fates("--dry-run")
        assert forecast[kept] == (False, "it matches --image-keep lab.local/base/*")
        assert forecast[lab.BUSYBOX] == (False, "a pod uses it")
        assert forecast[spare][0] and "would go" in lab.run("podwright", "gc", "--all", "--dry-run")
        assert fates()[spare][0]
        left = fates("--dry-run")
        assert spare not in left and {kept, lab.BUSYBOX, lab.PAUSE} <= left.keys()


def test_the_log_is_json_and_a_repeating_error_is_told_once_with_its_count():
    def failures():
        timeline = json.loads(lab.run("podwright", "explain", "broken", "-o", "json"))["timeline"]
        return sum(bool(step["error"]) for step in timeline)

    app = container(volumeMounts=[{"name": "data", "mountPath": "/data"}])
    volume = {"name": "data", "hostPath": {"path": "/not/there", "type": "Directory"}}
    with lab.agent_configured(flags=["--logging-format=json"]):
        seen = len(lab.agent_log())
        with ManifestDir() as pods:
            pods.put("broken", pod_spec(containers=[app], volumes=[volume]))
            lab.wait_for(lambda: failures() >= 3)
        lab.run("lab-agent", "stop")  # Which ends the time in which repeats are only counted.
        entries = [json.loads(line) for line in lab.agent_log()[seen:].splitlines()]
    first, count = (each for each in entries if "/not/there" in each["msg"])
    assert (first.keys(), first["level"]) == ({"ts", "level", "caller", "msg"}, "warning")
    assert count["msg"] == first["msg"] and count["repeats"] >= 2
