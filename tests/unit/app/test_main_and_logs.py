"""The command's dispatch, and the agent's own log."""

import json
import logging
import os
import socket
import subprocess
import sys

import pytest

from podwright.app.log_output import QUIET_S, LogOutput
from podwright.cli.main import COMMANDS, main
from podwright.host import service_manager


@pytest.mark.parametrize("command", [*COMMANDS, "kubelet"])
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as caught:
        main([command, "--help"])
    assert caught.value.code == 0
    assert "podwright" in capsys.readouterr().out


@pytest.mark.parametrize("command", [each for each in COMMANDS if each != "completion"])
def test_every_argument_has_help(command, monkeypatch):
    def inspect(parser, *_):
        for action in parser._actions:
            if isinstance(action.choices, dict):
                for step in action.choices.values():
                    inspect(step)
            else:
                assert action.help, action

    monkeypatch.setattr("argparse.ArgumentParser.print_help", inspect)
    with pytest.raises(SystemExit):
        main([command, "--help"])


def test_a_misspelt_command_and_a_bad_flag(capsys):
    assert (main(["pdos"]), main(["--max-pods=many"])) == (2, 1)
    assert "Did you mean pods?" in (said := capsys.readouterr().err)
    assert "max-pods" in said


def test_a_link_named_kubelet_is_the_kubelet(tmp_path):
    (tmp_path / "kubelet").symlink_to(os.path.join(os.path.dirname(sys.executable), "podwright"))
    assert subprocess.check_output([tmp_path / "kubelet", "--version"], text=True).startswith("Kubernetes v1.34.")


def test_a_repeating_warning_is_told_once_with_a_count_and_text_stays_one_line(capsys):
    def emit(output, message, at):
        record = logging.LogRecord("podwright.pods", logging.WARNING, "", 0, message, None, None)
        record.created = at
        output.handle(record)

    output = LogOutput(as_json=True)
    for second in range(5):
        emit(output, "disk full", second)
    output.tell_counts(QUIET_S)
    entries = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [(entry["msg"], entry.get("repeats")) for entry in entries] == [("disk full", None), ("disk full", 4)]
    for second in range(3):
        emit(output, "disk full", second)
    output.tell_counts(float("inf"))  # As at exit.
    assert json.loads(capsys.readouterr().err.splitlines()[-1])["repeats"] == 2
    emit(output := LogOutput(), "late", 0)
    emit(output, "late", 1)
    output.tell_counts(2, final=True)
    assert capsys.readouterr().err.endswith("00:00:02.000000Z WARNING pods: late (repeated 1 times)\n")
    emit(LogOutput(), "a\nERROR forged\x1b[2J", 0)
    assert capsys.readouterr().err == "1970-01-01T00:00:00.000000Z WARNING pods: a\\nERROR forged\\x1b[2J\n"


def test_systemd_hears_of_readiness(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "30000000")
        service_manager.notify("READY=1")
        assert (systemd.recv(100), service_manager.watchdog_s()) == (b"READY=1", 30)


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("ex", "exec explain"),
        ("run --im", "--image-archive"),
        ("upgrade r", "rollback"),
        ("upgrade rollback --f", "--force"),
        ("docker-shim --ipv", "--ipv6-dual-stack"),
        ("gc -o j", "json"),
    ],
)
def test_completion_in_a_real_shell(typed, offered):
    script = f"source <(podwright completion bash); COMP_WORDS=(podwright {typed}); COMP_CWORD={len(typed.split())}; "
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    said = subprocess.check_output(
        ["bash", "-c", script + "_podwright; echo ${COMPREPLY[*]}"], env={"PATH": path}, text=True
    )
    assert said.strip() == offered


def test_the_first_releases_script_still_starts_and_loads_no_command():
    script = "import sys; from podwright.app.main import main; main(['--help']); print('asyncio' in sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (lines[0].split()[:2], lines[-1]) == (["usage:", "podwright"], "False")
