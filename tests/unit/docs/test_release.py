"""What must agree before a release is built."""

import re
import tomllib

from podwright import __version__
from support.generated_docs import ROOT


def locked(name):
    """By package, its version and hashes."""
    entries = re.split(r"\n(?! )", (ROOT / name).read_text().strip())
    return {each.partition("==")[0]: re.findall(r"(?:^[\w-]+==|sha256:)(\S+)", each) for each in entries}


def test_users_get_every_dependency_at_the_version_that_is_tested():
    for_users = locked("requirements-runtime.lock")
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.match(r"[\w-]+", each)[0] for each in needed} <= for_users.keys(), "run `make lock`"
    assert for_users.items() <= locked("requirements.lock").items(), "run `make lock`"


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == __version__
