"""The node's kernel tunables, with a directory in the place of /proc/sys."""

import pytest

from podwright.host.kernel_tunables import settle_tunables

# For each, a wrong value and the one that the Go kubelet sets.
TUNABLES = {
    "vm/overcommit_memory": (0, 1),
    "vm/panic_on_oom": (1, 0),
    "kernel/panic": (-1, 10),
    "kernel/panic_on_oops": (0, 1),
    "kernel/keys/root_maxkeys": (200, 1000000),
    "kernel/keys/root_maxbytes": (20000, 25000000),
}
BEFORE, WANTED = ({name: pair[index] for name, pair in TUNABLES.items()} for index in (0, 1))


def settle(root, values, protected):
    for name, value in values.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")
    settle_tunables(root, protected=protected)
    return {name: int((root / name).read_text()) for name in values}


@pytest.mark.parametrize(
    ("before", "protected", "after", "warnings"),
    [(BEFORE, False, WANTED, 0), (BEFORE, True, BEFORE, 6), (WANTED, True, WANTED, 0)],
)
def test_they_are_set_unless_they_are_protected(tmp_path, caplog, before, protected, after, warnings):
    assert settle(tmp_path, before, protected) == after
    assert len([each for each in caplog.records if each.levelname == "WARNING"]) == warnings


def test_one_that_cannot_be_set_is_named_and_the_others_are_set(tmp_path, caplog):
    others = {name: value for name, value in BEFORE.items() if name != "vm/overcommit_memory"}
    assert settle(tmp_path, others, False).items() <= WANTED.items()
    assert "vm.overcommit_memory should be 1" in caplog.text
