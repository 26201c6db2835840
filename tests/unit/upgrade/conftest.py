import json

import pytest

from podwright.cli import upgrade
from support.node_files import CONFIG, FLAGS, HEAD, UNIT_FILES, flags_file, write_files


class NodeCopy:
    """Every command gets --root, so nothing outside the test's directory is read, written or dialled."""

    def __init__(self, root, capsys):
        self.root = root
        self._capsys = capsys
        self.write({**UNIT_FILES, CONFIG: HEAD, FLAGS: flags_file("")})

    def write(self, files):
        write_files(self.root, files)

    def set_flags(self, flags):
        self.write({FLAGS: flags_file(flags)})

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def run(self, command, main=upgrade.main):
        self._capsys.readouterr()
        self.status = main([*command.split(), "--root", str(self.root)])
        return self._capsys.readouterr().out

    def plan(self, options):
        return json.loads(self.run(f"plan -o json {options}"))


@pytest.fixture
def node(tmp_path, capsys):
    return NodeCopy(tmp_path / "node", capsys)
