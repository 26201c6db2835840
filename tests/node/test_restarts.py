"""The agent is killed, and manifests are edited as people edit them."""

import http.server
import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from podwright.cli.local import DEFAULT_SOCKET
from support import lab
from support.cluster import FOREVER, container, holds, pod_spec
from support.kubelet_api import local_pods
from support.manifest_dir import ManifestDir, container_id, entry, in_runtime, leases, manifest, slow_network


def kill_and_start():
    lab.run("lab-agent", "kill")
    lab.run("lab-agent", "start")


def test_after_kill_every_container_has_the_same_id_and_restart_count():
    scratch = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
    second_time = container(f"[ -e /scratch/ran ] || {{ touch /scratch/ran; exit 1; }}; {FOREVER}", **scratch)
    probed = container(readinessProbe={"exec": {"command": ["true"]}, "timeoutSeconds": 20})
    inits = [container("true", "init"), container(name="side", restartPolicy="Always")]
    with ManifestDir() as pods:
        pods.put("varied", pod_spec(containers=[probed], initContainers=inits))
        pods.put("crashed", pod_spec(containers=[second_time], volumes=[{"name": "scratch", "emptyDir": {}}]))
        pods.put("done", pod_spec("true", restartPolicy="Never"))
        before = {
            "varied": pods.ready("varied")["status"],
            "crashed": pods.until("crashed", lambda pod: entry(pod)["restartCount"] and holds(pod, "Ready"))["status"],
            "done": pods.finished("done")["status"],
        }
        held = {name: in_runtime(name) for name in before}
        kill_and_start()
        pods.put("witness", pod_spec())  # By the time it runs, the others have been adopted.
        pods.ready("witness")
        assert {name: local_pods()[name]["status"] for name in before} == before
        assert {name: in_runtime(name) for name in before} == held


def test_a_kill_during_network_set_up_leaves_one_sandbox_and_one_lease(tmp_path):
    before = leases()
    with slow_network(tmp_path) as (entered, release), ManifestDir() as pods:
        pods.put("web", pod_spec(f"echo hi > /tmp/index.html; httpd -p 80 -h /tmp; {FOREVER}"))
        lab.wait_for(entered.exists)
        assert len(leases() - before) == 1
        kill_and_start()
        if lab.DOCKER:  # The shim finishes a set-up whose caller has left, where containerd kills the plugin.
            release.touch()
        ip = pods.ready("web")["status"]["podIP"]
        lab.wait_for(lambda: leases() - before == {ip} and len(in_runtime("web")) == 2)
        lab.wait_for(lambda: lab.run("busybox", "wget", "-qO-", f"http://{ip}/") == "hi\n")


def test_a_stop_during_network_set_up_waits_for_the_sandbox(tmp_path):
    with slow_network(tmp_path) as (entered, release), ManifestDir() as pods, ThreadPoolExecutor() as threads:
        pods.put("job", pod_spec("echo ran", restartPolicy="Never"))
        lab.wait_for(entered.exists)
        stopping = threads.submit(lab.run, "lab-agent", "stop")
        lab.wait_for(lambda: not Path(DEFAULT_SOCKET).exists(), "the agent to close its listeners")
        release.touch()
        stopping.result()
        (sandbox,) = in_runtime("job")
        lab.run("lab-agent", "start")
        assert pods.output("job") == "ran\n"
        assert sandbox in in_runtime("job")


def test_a_post_start_hook_that_a_kill_cut_off_is_finished_and_then_left_alone(tmp_path):
    hook = "echo begun >> /notes/log; until [ -e /notes/go ]; do sleep 0.1; done"
    mounts = [{"name": "notes", "mountPath": "/notes"}]
    hooked = container(lifecycle={"postStart": {"exec": {"command": ["sh", "-c", hook]}}}, volumeMounts=mounts)
    log = tmp_path / "log"
    with ManifestDir() as pods:
        pods.put("web", pod_spec(containers=[hooked], volumes=[{"name": "notes", "hostPath": {"path": str(tmp_path)}}]))
        lab.wait_for(log.exists)
        kill_and_start()
        lab.wait_for(lambda: log.read_text() == "begun\n" * 2, "the hook to run again")
        assert not holds(local_pods()["web"], "Ready")
        (tmp_path / "go").touch()
        pods.ready("web")
        kill_and_start()
        assert (entry(pods.ready("web"))["restartCount"], log.read_text()) == (0, "begun\n" * 2)


def test_the_edited_file_wins_over_its_backup_and_a_broken_edit_changes_nothing():
    def saying(word):
        return json.dumps(manifest("web", pod_spec(f"echo {word}; {FOREVER}")))

    def says(word):
        lab.wait_for(lambda: lab.run("podwright", "logs", "web") == f"{word}\n", f"the pod to say {word}")
        return container_id(pods.ready("web"))

    with ManifestDir() as pods:
        pods.write("web.yaml", saying("old"))
        says("old")
        pods.write("web.yaml.bak", saying("old"))
        pods.write(".web.yaml.swp", saying("swap"))
        pods.write("junk.yaml", "{not: [yaml")
        pods.write("web.yaml", saying("new"))
        running = says("new")
        kill_and_start()
        assert says("new") == running
        assert "web.yaml.bak" in lab.agent_log()
        assert "junk.yaml:1" in lab.agent_log()

        pods.write("web.yaml", saying("broken")[:-5])
        lab.wait_for(lambda: "/web.yaml:1" in lab.agent_log().rpartition("junk.yaml")[2])
        kill_and_start()
        assert says("new") == running


def test_static_pods_from_a_url():
    class Answer(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(manifest("fetched", pod_spec())).encode() if self.headers["X-Key"] == "k" else b""
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Answer) as server, ManifestDir() as pods:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.run("lab-forward", "to-host", server.server_port)
        settings = {"staticPodURL": f"http://127.0.0.1:{server.server_port}/", "staticPodURLHeader": {"X-Key": ["k"]}}
        with lab.agent_configured(settings):
            assert pods.ready("fetched")["metadata"]["annotations"]["kubernetes.io/config.source"] == "http"
            assert urllib.request.urlopen("http://127.0.0.1:10248/healthz", timeout=20).read() == b"ok"
        server.shutdown()
        lab.wait_for(lambda: not in_runtime("fetched"), "the pod to go with its source")
