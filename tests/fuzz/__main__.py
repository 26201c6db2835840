"""Coverage-guided fuzzing of each target in turn. See docs/limits.md."""

import argparse
import contextlib
import random
import re
import subprocess
import sys
from pathlib import Path

import atheris
from fuzz.damage import with_odd_value

with atheris.instrument_imports(include=["podwright"]) if "--here" in sys.argv else contextlib.nullcontext():
    from fuzz.targets import TARGETS, scratch


def fuzz(name, seconds, directory):
    """Ends the process. An input that raises, takes 10 s or takes 1 GiB is kept in `directory`."""
    corpus = directory / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data, most_bytes, seed):
        chance = random.Random(seed)
        odd = with_odd_value(data, chance) if TARGETS[name].is_tree and chance.random() < 0.5 else data
        return atheris.Mutate(data, most_bytes) if odd == data else odd[:most_bytes]

    options = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=8192"]
    options += [f"-artifact_prefix={corpus}-", "-print_final_stats=1"]
    place = scratch(directory / "files" / name)
    atheris.Setup([name, *options, str(corpus)], lambda data: TARGETS[name].check(data, place), custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    parser.add_argument("--directory", type=Path, default=Path(".fuzz"), help="for inputs (default: .fuzz)")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}")
    if options.here:
        fuzz(options.targets[0], options.seconds, options.directory.absolute())
    failed = False
    for name in options.targets or TARGETS:
        command = [sys.executable, "-m", "fuzz", name, "--here", f"--seconds={options.seconds}"]
        run = subprocess.run([*command, f"--directory={options.directory}"], capture_output=True, check=False)
        output = (run.stdout + run.stderr).decode(errors="replace")
        runs = re.findall(r"number_of_executed_units: (\d+)", output) or ["0"]
        edges = re.findall(r" cov: (\d+)", output) or ["0"]
        print(f"{name}: {runs[-1]} inputs, {edges[-1]} edges, {'FAILED' if run.returncode else 'ok'}", flush=True)
        if run.returncode:
            failed = True
            progress = ("#", "INFO:", "stat::", "Base64:", "0x", "\t")
            print(*(line[:200] for line in output.splitlines() if not line.startswith(progress)), sep="\n", flush=True)
    sys.exit(failed)


main()
