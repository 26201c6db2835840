"""What `podwright explain` says reaches `kubectl describe`, and needs no API server."""

import json
import os
import re

from support import cluster, lab
from support.cluster import container
from support.freezer import Freezer
from support.registry import running_registry

HOG = "head -c 200000000 /dev/zero | tail; exit 137"


def explained(name):
    return json.loads(lab.run("podwright", "explain", name, "-o", "json"))


def first_wait(name, words):
    def look():
        wait = next(iter(explained(name)["waits"]), {})
        assert re.search(words, wait.get("message", "")), wait
        return wait

    return lab.wait_for(look, f"the cause for pod {name}")


def test_describe_shows_the_sentence_that_explain_gives(ns, tmp_path):
    absent = {"name": "data", "hostPath": {"path": "/no/such", "type": "Directory"}}
    with running_registry(tmp_path) as registry, registry.stalled("slow"):
        causes = {
            "typo": ("not found", {"image": f"{registry.address}/typo:1"}),
            "secret": ('secret "login" not found', {"envFrom": [{"secretRef": {"name": "login"}}]}),
            "mount": ("/no/such", {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}),
            "crash": ("exited with code 7", {"script": "exit 7"}),
            "memory": ("OOMKilled", {"script": HOG, "resources": {"limits": {"memory": "16Mi"}}}),
            "unready": ("connection refused", {"readinessProbe": {"tcpSocket": {"port": 81}, "periodSeconds": 1}}),
            "greedy": ("requested: 4000000", {"resources": {"requests": {"cpu": "4000"}}}),
            "hook": ("postStart hook", {"lifecycle": {"postStart": {"exec": {"command": ["sleep", "999"]}}}}),
        }
        for name, (_, fields) in causes.items():
            ns.pod(name, containers=[container(**fields)], volumes=[absent])
        first_wait("typo", "not found")  # Or it might wait behind the next.
        image = registry.push_busybox("slow:1", {"/filler": os.urandom(8 * 2**20)})
        ns.pod("stalled", containers=[container(image=image)])

        def described(name, sentence):
            def look():
                assert " ".join(sentence.split()) in " ".join((text := ns.kubectl("describe", "pod", name)).split()), (
                    text
                )
                return True

            lab.wait_for(look, f"{sentence!r} for pod {name}")

        for name, (words, _) in causes.items():
            described(name, first_wait(name, words)["message"])
        # Only containerd tells progress. The registry stops half way through a layer of about 9 MiB.
        progress = r": [34]\.\d of 9\.\d MiB downloaded" if lab.env("LAB_RUNTIME") == "containerd" else ""
        sentence = first_wait("stalled", f'^pulling image "{image}"{progress and f"{progress}, and no more for"}')
        described("stalled", sentence["message"].partition(", and no more")[0])


def test_explain_and_retry_work_while_the_api_server_is_away(ns, tmp_path):
    volume = {"name": "data", "hostPath": {"path": str(tmp_path / "later"), "type": "Directory"}}
    with Freezer(lab.env("LAB_HOST_IP"), 6443) as freezer:
        server = f"https://{lab.env('LAB_HOST_IP')}:{freezer.port}"
        kubeconfig = cluster.write_kubeconfig(tmp_path / "kubeconfig", cluster.node_user(), server)
        with lab.agent_configured(flags=["--kubeconfig", kubeconfig]):
            app = container(volumeMounts=[{"name": "data", "mountPath": "/data"}])
            ns.pod("web", containers=[app], volumes=[volume], automountServiceAccountToken=False)
            first_wait("web", "later")
            with freezer.cut():
                text = lab.wait_for(lambda: "Next try" in (text := lab.run("podwright", "explain", "web")) and text)
                for label in ("Blocked on", "Since", "Cause +FailedMount", "What to do", "Timeline", "failed: .*later"):
                    assert re.search(label, text), text
                (tmp_path / "later").mkdir()
                lab.run("podwright", "retry", "web")
                facts = lab.wait_for(lambda: (facts := explained("web"))["readyContainers"] and facts)
                assert ns.get("pods", "web")["status"]["phase"] == "Pending"
            done = [step for step in facts["timeline"] if not step["error"]]
            assert re.search("volumes.*sandbox.*app", " ".join(step["name"] for step in done)), done
            assert all(step["seconds"] > 0 for step in done if "sandbox" in step["name"])
            ns.running("web")
