import os
import subprocess
import sys

import pytest

from podwright.config.describe import support_tables
from podwright.manifests.support import render_markdown
from support.generated_docs import (
    CONFORMANCE,
    GENERATED_PAGES,
    MISSING_ROUTES,
    ROOT,
    ROUTE_DIFFERENCES,
    behaviours,
    regenerated,
    served_routes,
)
from support.kubelet_api import every_route


@pytest.mark.parametrize("file", GENERATED_PAGES, ids=lambda file: file.name)
def test_the_page_is_current(file):
    assert file.read_text() == regenerated(file.read_text()), "run `make docs`"


def test_every_field_flag_and_route_is_on_the_compatibility_page():
    text = (ROOT / "docs/compatibility.md").read_text()
    assert render_markdown() in text
    assert support_tables() in text
    assert [path for path in (*served_routes(), *MISSING_ROUTES) if f"| `{path}` |" not in text] == []


def test_the_notes_on_routes_agree_with_what_is_served():
    served = served_routes()
    assert sum(map(len, served.values())) == len(every_route())
    assert ROUTE_DIFFERENCES.keys() <= served.keys()
    assert [path for path in served if path.startswith(tuple(MISSING_ROUTES))] == []


def test_each_conformance_behaviour_names_a_test_that_runs_or_says_why_not():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", CONFORMANCE]
    environment = os.environ | {"PYTEST_ADDOPTS": ""}
    listing = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True).stdout
    collected = {line.removeprefix(f"{CONFORMANCE.relative_to(ROOT)}/") for line in listing.splitlines()}
    named = [test for area in behaviours().values() for test in area.values()]
    assert len(named) == 140, "the list in Kubernetes has 140"
    assert [test for test in named if not (test["missing"] if isinstance(test, dict) else test in collected)] == []
