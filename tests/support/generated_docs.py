"""The tables of the manual that come from the code. `make docs` rewrites each between its two marks."""

import re
from pathlib import Path

from podwright.config.describe import support_tables, version_tables
from podwright.config.settings import Settings
from podwright.manifests.support import render_markdown
from podwright.server import routes
from podwright.stats.metrics import PAGES

ROOT = Path(__file__).parents[2]
GENERATED_PAGES = (ROOT / "docs/compatibility.md",)

ROUTE_DIFFERENCES = {
    "/healthz": "A failure gives its cause.",
    "/healthz/{check}": "The checks are `ping`, `log` and `syncloop`. `log` always passes.",
    "/metrics": "The commonly used series; see [metrics](metrics.md).",
    "/metrics/cadvisor": "The commonly used series; see [metrics](metrics.md).",
    "/containerLogs/{namespace}/{pod}/{container}": "`stream` needs no feature gate.",
    "/logs/{path}": "A link that leads out of /var/log is not followed.",
    "/metrics/slis": "A scrape runs the checks too.",
    "/statusz": "`goVersion` is empty.",
    "/flagz": "The values in force, those from the configuration file too.",
}
MISSING_ROUTES = {
    "/debug/pprof/": "Go's profiler.",
}


def served_routes():
    """The methods of each path of the HTTPS API."""
    return {
        route.path.replace("{page}", page).replace(":.+", ""): route.methods
        for route in routes.secure(Settings())
        for page in (filter(None, PAGES) if "{page}" in route.path else [""])
    }


def _table(*rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))


def _routes():
    served = [
        (f"`{path}`", ", ".join(methods), "different" if note else "done", note)
        for path, methods in served_routes().items()
        for note in [ROUTE_DIFFERENCES.get(path, "")]
    ]
    missing = [(f"`{path}`", "", "missing", note) for path, note in MISSING_ROUTES.items()]
    return _table(("Route", "Methods", "State", "Note"), *served, *missing)


_PARTS = {
    "versions": version_tables,
    "pod fields": render_markdown,
    "settings": support_tables,
    "routes": _routes,
}


def regenerated(text):
    def part(match):
        return f"<!-- make docs: {match[1]} -->\n\n{_PARTS[match[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- make docs: (.+?) -->.*?<!-- end -->", part, text, flags=re.DOTALL)


if __name__ == "__main__":
    for file in GENERATED_PAGES:
        file.write_text(regenerated(file.read_text()))
