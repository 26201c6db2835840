"""Adds `--shard I/N` to pytest, with which lab/suites spreads one suite over several hosts."""

import re

import pytest


def pytest_addoption(parser):
    parser.addoption("--shard", metavar="I/N", help="run only every Nth test file, starting with the Ith")


@pytest.hookimpl(trylast=True)  # After the markers have chosen the tests.
def pytest_collection_modifyitems(config, items):
    if not (shard := config.getoption("shard")):
        return
    parts = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise pytest.UsageError(f"--shard {shard} is not of the form I/N, with I from 1 to N")
    files = sorted({item.path for item in items})[int(parts[1]) - 1 :: int(parts[2])]
    config.hook.pytest_deselected(items=[item for item in items if item.path not in files])
    items[:] = [item for item in items if item.path in files]
