import pytest

from podwright.config.describe import support_tables
from podwright.manifests.support import render_markdown
from support.generated_docs import (
    GENERATED_PAGES,
    MISSING_ROUTES,
    ROOT,
    ROUTE_DIFFERENCES,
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
