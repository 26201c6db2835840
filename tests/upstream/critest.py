"""critest, on the Docker shim. tests/critest has its images and runs it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from support import lab
from upstream import ginkgo
from upstream.results import NOT_REACHED, NOT_RUNNABLE, Result

BINARIES = ["critest"]
HOST = ["--runtime=docker28", "--agent=none"]
BY_DIGEST = "public image with digest"
BENCHMARK = " benchmark about "  # critest runs these only in place of its other cases.


def run(chosen):
    binary, logs = chosen.binaries / "critest", Path(lab.env("LAB_LOGS"))
    narrowed = chosen.focus or chosen.skip or chosen.failed_in
    cases = ginkgo.choose(ginkgo.listed(binary), chosen, lambda case: BENCHMARK not in case.name)
    flags = [f"--ginkgo.focus={re.escape(case.name)}$" for case in cases] if narrowed else []
    for old in logs.glob("critest-*.json"):
        old.unlink()
    if cases:
        variables = {**os.environ, "CRITEST": str(binary), "CRITEST_FLAGS": shlex.join(flags)}
        subprocess.run(
            ["pytest", "-q", "--tb=line", "-m", "long", Path(__file__).parents[1] / "critest"],
            env=variables,
            check=False,
        )
    # It runs in parts, and each report also lists the cases that were left to the others.
    reached = [
        case
        for report in logs.glob("critest-*.json")
        for case in ginkgo.read_report(report)
        if case.state != NOT_REACHED
    ]
    names = {case.name for case in reached}
    found = [Result(case.name, "", NOT_REACHED) for case in cases if case.name not in names]
    for case in reached:
        if BY_DIGEST in case.name:
            found.append(Result(case.name, "", NOT_RUNNABLE, "no stand-in can have the digest that it names"))
        else:
            found.append(Result(case.name, "", case.state, case.reason))
    return found
