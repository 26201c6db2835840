"""podwright pods, logs, exec, explain and retry against the real agent and runtime."""

import json
import os
import re
import subprocess
import tempfile

import pytest

from support import lab
from support.cluster import FOREVER, container, pod_spec
from support.kubelet_api import Terminal, call, check_interactive_shell, client_tls, local_pods, piped, static_pods

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
MOUNTED = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
RUNS = (
    "echo x >> /scratch/runs; echo run $(wc -l < /scratch/runs); until rm /scratch/end 2>&-; do sleep 0.1; done; exit 3"
)


@pytest.fixture(scope="module")
def talker():
    app = container(f"echo one; head -c 40000 /dev/zero | tr '\\0' x; echo; echo three; {FOREVER}", **MOUNTED)
    with static_pods(talker=pod_spec(containers=[app, container(RUNS, "mortal", **MOUNTED)], **SCRATCH)):
        yield


def podwright(*argv):
    return lab.run("podwright", *argv)


def test_the_table_and_the_live_table(talker):
    pod = local_pods()["talker"]
    assert re.search(rf"default +talker-\S+ +2/2 +Running +0 +\w+ +{pod['status']['podIP']}\n", podwright("pods"))
    with Terminal("podwright", "pods", "--watch") as terminal:
        terminal.expect("Mi ")
    assert re.search(rb"talker.* \d+m +[0-9.]+Mi ", terminal.seen)


def test_logs_join_long_lines(talker):
    lab.wait_for(lambda: podwright("logs", "talker") == f"one\n{'x' * 40000}\nthree\n")
    assert re.fullmatch(r"\S+T\S+\.\d{9}\S+ three\n", podwright("logs", "talker", "--tail", "1", "--timestamps"))


def test_exec_carries_bytes_both_ways_and_the_exit_code(talker):
    data = os.urandom(3_000_000)
    done = piped("podwright", "exec", "-i", "talker", "--", "sh", "-c", "cat; echo oops >&2; exit 42", stdin=data)
    assert (done.returncode, done.stderr, done.stdout == data) == (42, b"oops\n", True)
    assert podwright("exec", "talker", "--", "echo", "a b", "$HOME", "&x=/?#") == "a b $HOME &x=/?#\n"
    missing = piped("podwright", "exec", "talker", "--", "no-such-program")
    assert missing.returncode != 0
    assert b"no-such-program" in missing.stderr + missing.stdout


def test_exec_on_a_terminal(talker):
    with Terminal("podwright", "exec", "-it", "talker", "--", "sh") as terminal:
        check_interactive_shell(terminal)


def test_a_crash_ends_the_follower_and_is_explained_and_retried(talker):
    def crash():
        podwright("exec", "talker", "--", "touch", "/scratch/end")

    def log_is(text, *options):
        lab.wait_for(lambda: podwright("logs", "talker", "-c", "mortal", *options) == text, text)

    with subprocess.Popen(["podwright", "logs", "-f", "talker", "-c", "mortal"], stdout=subprocess.PIPE) as follower:
        assert follower.stdout.readline() == b"run 1\n"
        crash()
        assert follower.wait(lab.PATIENCE_S) == 0
    log_is("run 2\n")
    log_is("run 1\n", "--previous")
    crash()
    lab.wait_for(lambda: "CrashLoopBackOff" in (text := podwright("explain", "talker")) and "Next try" in text)
    facts = json.loads(podwright("explain", "talker", "-o", "json"))
    assert facts["waits"][0]["container"] == "mortal"
    assert facts["timeline"]
    assert "trying again now" in podwright("retry", "talker")
    log_is("run 3\n")


def test_only_root_may_use_the_socket_and_only_known_callers_the_port():
    script = "import os, sys; from podwright.cli.main import main; import podwright.cli.pods; os.setuid(65534); "
    refused = piped("lab-node", lab.PYTHON, "-c", script + "sys.argv[1:] = ['pods']; sys.exit(main())")
    assert refused.returncode == 1
    assert b"sudo" in refused.stderr
    assert call("GET", "/pods", client_tls()) == (401, "Unauthorized\n")


def test_a_follower_misses_no_line_across_rotations():
    pause_s = 0.2 if lab.GUEST else 0.01
    script = (
        "until [ -e /tmp/go ]; do sleep 0.1; done; n=0; "
        f"until [ -e /tmp/stop ]; do seq $n $((n+199)); n=$((n+200)); sleep {pause_s}; done; echo last"
    )
    small = {"containerLogMaxSize": "20Ki", "containerLogMaxFiles": 3, "containerLogMonitorInterval": "3s"}
    with (
        lab.agent_configured(small),
        static_pods(counter=pod_spec(f"echo first; {script}", restartPolicy="Never")),
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(["podwright", "logs", "-f", "counter"], stdout=output) as follower,
    ):
        pod = local_pods()["counter"]["metadata"]
        directory = f"/var/log/pods/default_{pod['name']}_{pod['uid']}/app"
        lab.wait_for(lambda: os.fstat(output.fileno()).st_size, "the follower to begin")
        podwright("exec", "counter", "--", "touch", "/tmp/go")
        rotated = r"0\.log\n0\.log\.\d{8}-\d{6}\.gz\n0\.log\.\d{8}-\d{6}\n"
        lab.wait_for(lambda: re.fullmatch(rotated, lab.on_node("ls", directory)), "two rotations")
        lab.run("podwright", "exec", "counter", "--", "touch", "/tmp/stop", check=False)  # It may die with the pod.
        assert follower.wait(lab.PATIENCE_S) == 0
        output.seek(0)
        first, *numbers, last = output.read().split()
    assert (first, last) == ("first", "last")
    assert numbers == [str(number) for number in range(len(numbers))]
