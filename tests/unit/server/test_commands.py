import asyncio
import importlib
import json
import sys
import time

import pytest

from podwright.cli import pods
from podwright.cli.local import DEFAULT_SOCKET, span
from podwright.config.settings import Settings
from podwright.model.errors import PodwrightError
from podwright.model.observed import State
from podwright.model.pod import FILE
from podwright.model.state import PodState, Stage, Step, Wait
from podwright.streams.exec_client import exit_code
from support.directory import running_state
from support.fakes import make_pod
from support.kubelet_api import Terminal


def waiting(reason):
    return {"state": {"waiting": {"reason": reason}}}


def ended(code, reason):
    return {"state": {"terminated": {"exitCode": code, "reason": reason}}}


STATUSES = {
    "Init:0/1": ("Pending", {"state": {"running": {}}}, waiting("PodInitializing")),
    "Init:Error": ("Pending", ended(1, "Error"), waiting("PodInitializing")),
    "CrashLoopBackOff": ("Running", ended(0, "Completed"), waiting("CrashLoopBackOff")),
    "Completed": ("Succeeded", ended(0, "Completed"), ended(0, "Completed")),
    "OOMKilled": ("Failed", ended(0, "Completed"), ended(137, "OOMKilled")),
}


@pytest.fixture
async def podwright(node, capsys):
    await node.start()

    async def run(command, *argv):
        main = importlib.import_module(f"podwright.cli.{command}").main
        assert await asyncio.to_thread(main, ["--socket", str(node.settings.local_socket), *argv]) == 0
        return capsys.readouterr().out

    return run


def process(node, command, *argv):
    code = f"import sys; from podwright.cli.{command} import main; sys.exit(main(sys.argv[1:]))"
    return [sys.executable, "-c", code, "--socket", str(node.settings.local_socket), *argv]


def test_the_default_socket_is_the_agents():
    assert str(Settings().local_socket) == DEFAULT_SOCKET


def test_spans_keep_two_units():
    assert [span(s) for s in (-1, 59, 60, 192, 3600 * 5 + 125, 86400 * 3)] == ["0s", "59s", "1m", "3m12s", "5h2m", "3d"]


async def test_the_table_uses_kubectls_words(node, podwright):
    for word, (phase, init, app) in STATUSES.items():
        pod = make_pod(f"is-{word}", initContainers=[{"name": "init"}])
        lists = {"initContainerStatuses": [{"name": "init", **init}], "containerStatuses": [{"name": "app", **app}]}
        node.pods.put(PodState(pod, Stage.ACTIVE, {"phase": phase, **lists}, running_state(pod).observed))
    node.pods.put(running_state(make_pod("is-Terminating", metadata={"deletionTimestamp": "2025-01-01T00:00:00Z"})))
    head, *rows, web = [line.split() for line in (await podwright("pods")).splitlines()]
    assert head == ["NAMESPACE", "NAME", "READY", "STATUS", "RESTARTS", "AGE", "IP"]
    assert web[:5] == ["default", "web", "1/1", "Running", "0"]
    assert [row[1] for row in rows] == [f"is-{row[3]}" for row in rows]
    assert json.loads(await podwright("pods", "-o", "json", "-n", "other"))["items"] == []


async def test_a_pod_is_found_by_any_name_that_is_unambiguous(node, podwright):
    for namespace in ("a", "b"):
        node.pods.put(
            running_state(make_pod("db-box", uid=namespace * 3, source=FILE, metadata={"namespace": namespace}))
        )
    for argv in (["a/db"], ["db", "-n", "a"], ["aaa"], ["a/db-box"]):
        await podwright("retry", *argv)
    assert node.pods.retried == ["aaa"] * 4
    with pytest.raises(PodwrightError, match="could be a/db-box or b/db-box"):
        await podwright("retry", "db")
    with pytest.raises(PodwrightError, match='no pod "dbx"; it has a/db-box, b/db-box, default/web'):
        await podwright("logs", "dbx")
    with pytest.raises(PodwrightError, match='no container "x"; it has app'):
        await podwright("logs", "web", "-c", "x")


async def test_a_missing_agent_is_named_with_the_remedy(node, podwright):
    with pytest.raises(PodwrightError, match=r"no agent is listening on .*/none: .*--socket"):
        await podwright("pods", "--socket", str(node.directory / "none"))


async def test_explain_gives_the_step_cause_retry_remedy_and_timeline(node, podwright):
    now = time.time()
    wait = Wait("pull the image", "ErrImagePull", "no \x1b[2Jsuch\nimage", now - 600, "Fix the name.", now + 200, "app")
    node.pods.waiting["uid-web"] = [wait]
    node.pods.steps["uid-web"] = [Step("sandbox", now - 9, now - 8.75), Step("pull", now - 8, now - 6, "denied")]
    text = " ".join((await podwright("explain", "web")).split())
    for part in (
        "Blocked on: pull the image Container app Since",
        r"Cause ErrImagePull: no \x1b[2Jsuch\nimage Next try in 3m",
        "podwright retry default/web What to do Fix the name.",
        "250ms sandbox",
        "2s pull failed: denied",
    ):
        assert part in text
    facts = json.loads(await podwright("explain", "web", "-o", "json"))
    assert (facts["waits"][0]["message"], facts["timeline"][0]["seconds"]) == (wait.message, 0.25)
    assert "\x1b" not in await podwright("pods")
    assert await podwright("retry", "web") == "default/web: trying again now: pull the image\n"


async def test_explain_does_not_offer_a_try_that_is_due_as_the_cure(node, podwright):
    now = time.time()
    node.pods.waiting["uid-web"] = [Wait("start container app", "CreateContainerConfigError", "no key", now, "", now)]
    assert "Next try due; it is repeated until the cause is gone" in " ".join(
        (await podwright("explain", "web")).split()
    )


async def test_explain_marks_a_message_that_it_shortens(node, podwright):
    state = running_state(make_pod("long"))
    state.status["containerStatuses"][0]["state"] = {"terminated": {"exitCode": 1, "message": "a" + "z" * 200}}
    node.pods.put(state)
    assert f"exited with 1 (...{'z' * 200})" in await podwright("explain", "long")


async def test_logs_are_exact_in_a_pipe_and_harmless_on_a_terminal(node, podwright):
    node.log.write_bytes(b"2025-01-01T00:00:00Z stdout F old\n2025-01-01T00:00:00Z stdout F \x1b[2Ja\rb\tend\n")
    assert await podwright("logs", "web", "--tail", "1") == "\x1b[2Ja\rb\tend\n"
    with Terminal(*process(node, "logs", "web")) as terminal:
        await asyncio.to_thread(terminal.expect, "old\r\n\\x1b[2Ja\\rb\tend")


@pytest.mark.parametrize("no_color, expected", [("", "\x1b[32mRunning"), ("1", " Running")])
async def test_the_live_table_has_color_unless_told_not_to(node, podwright, no_color, expected):
    with Terminal(*process(node, "pods", "--watch"), env={"NO_COLOR": no_color}) as terminal:
        await asyncio.to_thread(terminal.expect, expected)
        terminal.type("\x03")
        assert await asyncio.to_thread(terminal.status) == 130


async def test_exec_carries_input_to_its_end_and_returns_the_exit_code(node, podwright):
    pipe, data = asyncio.subprocess.PIPE, bytes(range(256)) * 8192
    argv = process(node, "exec", "web", "-i", "--", "cat", "--", "-c")
    child = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe)
    assert (await child.communicate(data))[0] == data
    assert child.returncode == 7
    assert node.stream_requests[0].cmd == ["cat", "--", "-c"]


@pytest.mark.parametrize(
    "status, words",
    [(b"", "connection was lost"), (b'{"status":"Failure","message":"no such file"}', "^no such file$"), (b"[1]", "1")],
)
def test_a_session_without_an_exit_code_is_an_error(status, words):
    with pytest.raises(PodwrightError, match=words):
        exit_code(status)


async def test_a_crash_is_shown_with_the_end_of_its_log(node, podwright):
    lines = [*map(str, range(20)), "exec /app: exec format error"]
    node.log.write_text("".join(f"2025-01-01T00:00:00Z stderr F {line}\n" for line in lines))
    node.pods.put(running_state(make_pod(), state=State.EXITED, finished_at=1002, log_path=str(node.log)))
    node.pods.waiting["uid-web"] = [Wait("restart", "CrashLoopBackOff", "it exited", 1002, "Read it.", None, "app")]
    text = " ".join((await podwright("explain", "web")).split())
    assert "What to do The program is for another architecture" in text
    assert f"Last log {' '.join(lines[-10:])} Containers" in text


async def test_trouble_on_the_node_is_told_beside_its_pods(node, podwright, capsys):
    node.manifest_errors += ["shop.yaml:3: error: \x1b[2J"]
    node.served.facts.runtime_error = "container runtime is down"
    assert "Warning: container runtime is down. Pods are shown as they were" in await podwright("explain", "web")
    with pytest.raises(PodwrightError, match=r"no pod .shop.*shop\.yaml:3"):
        await podwright("explain", "shop")
    for form in ([], ["-o", "json"]):
        assert await asyncio.to_thread(pods.main, ["--socket", str(node.settings.local_socket), *form]) == 0
        out, err = capsys.readouterr()
        assert "Warning" not in out
        assert "runtime is down" in err and r"a manifest is not in use: shop.yaml:3: error: \x1b[2J" in err
