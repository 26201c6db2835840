"""`podwright run`, as a user at a shell has it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import lab
from support.cluster import FOREVER, container, pod_spec
from support.manifest_dir import manifest
from support.one_machine import machine
from support.workloads import as_text, claim_spec, service, workload
from support.workloads import manifest as other_manifest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def nothing_is_left():
    lab.run("sysctl", "-w", "net.ipv4.ip_forward=0")  # This host's own, in its network namespace.
    before = machine()
    yield
    try:
        lab.wait_for(lambda: machine() == before, timeout_s=5)
    finally:
        after = machine()
        lab.run("sysctl", "-w", "net.ipv4.ip_forward=1")
        assert after == before


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    archive = tmp_path_factory.mktemp("image") / "busybox.tar"
    lab.busybox_archive(archive, lab.BUSYBOX)
    return ["--image-archive", archive]


def write(path, name, spec):
    path.write_text(json.dumps(manifest(name, spec)))
    return path


def run(*argv, program="podwright", **options):
    return subprocess.run([program, "run", *argv], capture_output=True, text=True, timeout=120, check=False, **options)


class Running:
    def __init__(self, directory, *argv):
        self._output = directory / ".output"
        with self._output.open("w") as output:
            self.process = subprocess.Popen(["podwright", "run", *argv], stdout=output, stderr=output)

    def shows(self, text):
        def look():
            assert text in self._output.read_text(), self._output.read_text()
            return True

        lab.wait_for(look, text)


def test_make_demo():
    said = lab.run("make", "--silent", "--directory", CHECKOUT, "demo")
    assert said.startswith("hello/fetch | Hello from the pod at 10.189.0.")


def test_a_failed_pod_makes_the_status_1_and_a_runtime_may_be_shared(tmp_path):
    for name, script in {"good": "echo fine", "bad": "printf oops; exit 3"}.items():
        # On the host's network, since the lab's own CNI configuration would change this host.
        write(tmp_path / f"{name}.json", name, pod_spec(script, restartPolicy="Never", hostNetwork=True))
    before = lab.run("ctr", "containers", "list", "--quiet")
    done = run(tmp_path, "--container-runtime-endpoint", lab.env("LAB_RUNTIME_ENDPOINT"))
    assert (done.returncode, sorted(done.stdout.splitlines())) == (1, ["bad/app | oops", "good/app | fine"]), (
        done.stderr
    )
    assert "bad/app: exited with code 3" in done.stderr
    assert lab.run("ctr", "containers", "list", "--quiet") == before


def test_it_follows_edits_and_ctrl_c_stops_the_pods(tmp_path, image):
    def version(word):
        script = f"echo {word} > /tmp/index.html; httpd -p 80 -h /tmp; echo {word}; "
        script += "trap 'echo bye; exit' TERM; sleep 999 & wait"
        app = container(script, ports=[{"containerPort": 80, "hostPort": 18080}])
        write(tmp_path / "web.json", "web", pod_spec(containers=[app]))

    version("one")
    running = Running(tmp_path, tmp_path, *image)
    try:
        running.shows("web/app | one")
        version("two")
        running.shows("web/app | two")
        assert lab.run("busybox", "wget", "-qO-", "http://127.0.0.1:18080/") == "two\n"
        assert lab.run("podwright", "exec", "web", "--", "hostname") == "web\n"
    finally:
        running.process.send_signal(signal.SIGINT)
    assert running.process.wait(60) == 130
    running.shows("web/app | bye")


def test_workloads_from_standard_input_meet_with_forwarding_off_and_leave_only_their_claim(tmp_path, image):
    def job(name, script, **pod):
        mounts = [{"name": claim, "mountPath": f"/{claim}"} for claim in ("site", "data")]
        pod["volumes"] = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in ("site", "data")]
        return workload("Job", lab.BUSYBOX, {"command": ["sh", "-c", script], "volumeMounts": mounts}, pod, name)

    (tmp_path / "page").write_text("from the project\n")
    fetch = "until wget -qO /data/got http://web:$WEB_SERVICE_PORT/page; do sleep 0.2; done; touch /data/done"
    text = as_text(
        job("web", "httpd -p 8080 -h /site; until [ -e /data/done ]; do sleep 0.2; done"),
        job("client", fetch, securityContext={"runAsUser": 1000}),
        service(ports=[{"port": 80, "targetPort": 8080}]),
        other_manifest("PersistentVolumeClaim", "data", **claim_spec()),
        other_manifest("PersistentVolumeClaim", "site", **claim_spec(volumeName="project")),
        other_manifest("PersistentVolume", "project", hostPath={"path": "."}),
    )
    done = run("-", *image, input=text, cwd=tmp_path)
    assert done.returncode == 0 and "job/client: is complete" in done.stderr, done.stderr
    assert "net.ipv4.ip_forward=1" in done.stderr
    assert Path("/var/lib/podwright/claims/default/data/got").read_text() == "from the project\n"
    assert "Released" in lab.run("podwright", "get", "pvc")
    lab.run("podwright", "delete", "pvc", "data")


def test_the_next_run_clears_up_after_a_killed_one(tmp_path, image):
    running = Running(tmp_path, write(tmp_path / "web.json", "web", pod_spec(f"echo up; {FOREVER}")), *image)
    try:
        running.shows("web/app | up")
    finally:
        running.process.kill()
        running.process.wait()
    done = run(write(tmp_path / "web.json", "job", pod_spec("echo done", restartPolicy="Never")), *image)
    assert (done.returncode, done.stdout) == (0, "job/app | done\n"), done.stderr


def test_it_deletes_only_what_it_wrote_in_its_state_directory(tmp_path, image):
    place = tmp_path / "state/podwright0"
    files = {place / "notes", place / "kubelet/pods/earlier/volume-subpaths/v/app/0/data"}
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("the only copy")
    job = write(tmp_path / "job.json", "job", pod_spec("true", restartPolicy="Never"))
    done = run(job, "--state-dir", place.parent, *image)
    assert done.returncode == 0 and f"kept {place}" in done.stderr
    assert {each for each in place.rglob("*") if not each.is_dir()} == files


def test_it_says_what_to_do_without_root_or_containerd():
    def attempt(setup):
        script = (
            f"import os, shutil, sys; from podwright.cli import main, run; {setup}; sys.exit(main.main(sys.argv[1:]))"
        )
        command = [sys.executable, "-c", script, "run", CHECKOUT / "examples/hello.yaml"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 1
        return done.stderr

    assert "Run this with sudo" in attempt("os.geteuid = lambda: 1000")
    assert "apt-get install containerd" in attempt("os.environ['PATH'] = '/nonexistent'")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_a_pod(tmp_path, image, way):
    """This host has no network, so the dependencies and the build backend are those of the checkout."""
    pip, target = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "installed"
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]
    source = f"git+file://{CHECKOUT}"
    if way == "wheel":
        lab.run(*pip, "wheel", *alone, "--wheel-dir", tmp_path, CHECKOUT)
        [source] = tmp_path.glob("*.whl")
    lab.run(*pip, "install", *alone, "--no-compile", "--target", target, source)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = subprocess.check_output([sys.executable, "-c", "import podwright; print(podwright.__file__)"], **options)
    assert Path(where.decode()).is_relative_to(target)
    job = write(tmp_path / "job.json", "job", pod_spec("echo installed", restartPolicy="Never"))
    done = run(job, *image, program=target / "bin/podwright", **options)
    assert (done.returncode, done.stdout) == (0, "job/app | installed\n"), done.stderr


def test_two_runs_at_once_take_different_addresses(tmp_path, image):
    runs = []
    try:
        for name in ("one", "two"):
            (directory := tmp_path / name).mkdir()
            write(directory / "pod.json", name, pod_spec(f"echo up; {FOREVER}"))
            runs.append(Running(directory, directory, *image))
        for running in runs:
            running.shows("/app | up")
        routes = [line.split()[0] for line in lab.run("ip", "-4", "route").splitlines() if "podwright" in line]
        assert sorted(routes) == ["10.188.0.0/22", "10.188.4.0/22", "10.189.0.0/24", "10.189.1.0/24"]
    finally:
        for running in runs:
            running.process.send_signal(signal.SIGINT)
    assert [running.process.wait(60) for running in runs] == [130, 130]
