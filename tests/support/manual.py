"""The commands of a page of the manual, so that a test runs the very steps that users read."""

import re

from support.generated_docs import ROOT


def steps_of(page):
    """By heading, its blocks of shell: where each runs, which its first line says, and its commands."""
    sections = re.split(r"^## ", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)[1:]
    blocks = {each.partition("\n")[0]: re.findall(r"^```sh\n(.*?)\n(.*?)^```", each, re.M | re.S) for each in sections}
    return {heading: found for heading, found in blocks.items() if found}
