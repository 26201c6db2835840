"""The links, files, tests and make targets that the manual names all exist."""

import re

import pytest

from support.generated_docs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SUITES = "|".join(each.name for each in (ROOT / "tests").iterdir() if each.is_dir())
pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_files_and_tests(page):
    """A test is named as `SUITE/FILE.py::START`, where START is the start of its name."""
    text = page.read_text()
    paths = re.findall(r"(?<![\w/.-])(?:tests|src|lab|bench|examples)/[\w/.-]*[\w/](?![\w{*])", text)
    missing = [path for path in paths if not (ROOT / path).exists() and not path.endswith("test_")]
    for file, name in re.findall(rf"`(?:tests/)?((?:{SUITES})/[\w/]*test_\w+\.py)(?:::(\w+))?`", text):
        path = ROOT / "tests" / file
        if not path.exists() or f"def {name}" not in path.read_text():
            missing.append(f"{file}::{name}")
    assert missing == []


def test_make_targets(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:`|^ *)make ([a-z-]+)(?=`| +[#A-Z\[]|$)", page.read_text(), re.MULTILINE)) <= set(targets)
