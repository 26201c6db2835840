import importlib
from pathlib import Path

import pytest


@pytest.fixture
def podlab(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "lab")
    return lambda name: importlib.import_module(f"podlab.{name}")
