"""Names and messages stay text. The agent's log and its metrics have such tests beside their others."""

import json
import logging

import pytest

from podwright.app.log_output import LogOutput
from podwright.cli import logs
from podwright.cli.local import columns
from podwright.cli.main import main
from podwright.upgrade import report

HOSTILE = "a\x1b]0;title\x07\x9b2J\rb\u202e"
SHOWN = r"a\x1b]0;title\x07\x9b2J\rb\u202e"


@pytest.mark.parametrize("command", [["kubelet", "--config"], ["check"], ["upgrade", "plan", "--to=1.34", "--root"]])
def test_a_files_name_in_an_error_gives_the_terminal_no_order(command, tmp_path, capsys):
    path = tmp_path / HOSTILE
    if "--root" in command:
        path.mkdir()
    assert main([*command, str(path)]) == 1
    said = capsys.readouterr().err
    assert SHOWN in said and said.replace("\n", "").isprintable()


def test_a_cell_stays_in_its_row():
    assert [line.split() for line in columns([[HOSTILE + "\nforged", "b"]])] == [[SHOWN + r"\nforged", "b"]]


def test_a_plan_and_a_log_on_a_terminal_keep_only_their_lines_and_tabs():
    assert report.printable(f"\t{HOSTILE}\n") == f"\t{SHOWN}\n"
    assert logs._harmless("\ta\x1b[2J\x9b\rb\r\n") == "\ta\\x1b[2J\\x9b\\rb\n"


def test_a_message_is_one_entry_of_the_json_log(capsys):
    message = HOSTILE + '"}\n{"msg": "forged\udcff'
    LogOutput(as_json=True).handle(logging.LogRecord("a", logging.INFO, "", 0, "%s", (message,), None))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.isprintable() and json.loads(line)["msg"] == message
