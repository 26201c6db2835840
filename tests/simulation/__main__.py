"""PYTHONPATH=tests python -m simulation --help"""

import argparse
import contextlib
import logging
import os
import sys
import time
from collections import Counter

from simulation.host import made_up_host
from simulation.planted import BUGS
from simulation.run import simulate


def _seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m simulation", description="Run the agent through seeded faults.")
    parser.add_argument("seeds", type=_seeds, help="N, which also prints the run, or FIRST-LAST")
    parser.add_argument("--every-effect", action="store_true", help="no faults but a crash at each effect in turn")
    parser.add_argument("--crash-at", type=int, metavar="N", help="replay one run of --every-effect")
    parser.add_argument("--planted", nargs="*", choices=BUGS, help="show that each planted bug is caught")
    parser.add_argument("--digests", action="store_true", help="print a digest of each run")
    parser.add_argument("--for-s", type=float, default=float("inf"), help="begin no seed after this many seconds")
    return parser.parse_args()


def _runs(arguments):
    """Each run's outcome, with the arguments that replay it."""
    on_note = print if len(arguments.seeds) == 1 and not (arguments.every_effect or arguments.digests) else None
    began = time.monotonic()
    for seed in arguments.seeds:
        if time.monotonic() - began > arguments.for_s:
            return
        if arguments.every_effect:
            for effect in range(1, simulate(seed, calm=True).effects + 1):
                yield f"{seed} --crash-at {effect}", simulate(seed, calm=True, crash_at=effect)
        else:
            crash_at = arguments.crash_at
            yield str(seed), simulate(seed, calm=crash_at is not None, crash_at=crash_at, on_note=on_note)


def _search(arguments):
    runs, failures, tally = 0, 0, Counter()
    for replay, outcome in _runs(arguments):
        runs += 1
        tally += outcome.tally + Counter(effects=outcome.effects)
        if arguments.digests:
            print(f"seed {replay}: {outcome.digest}")
        if outcome.violation:
            failures += 1
            print(f"seed {replay} breaks {': '.join(outcome.violation)}", flush=True)
    print(", ".join(f"{name} {count}" for name, count in sorted(tally.items())))
    print(f"{runs} runs, {failures} failed, in {time.process_time():.0f} s of CPU")
    return failures


def _catch_planted(arguments):
    missed = 0
    for name in arguments.planted or BUGS:
        invariant, plant = BUGS[name]
        with contextlib.ExitStack() as patches:
            plant(patches)
            broken = ((replay, outcome.violation) for replay, outcome in _runs(arguments) if outcome.violation)
            replay = next((replay for replay, violation in broken if violation[0] == invariant), None)
        print(f"{name}: " + (f"{invariant} catches it at seed {replay}" if replay else "MISSED"), flush=True)
        missed += replay is None
    return missed


def main():
    if os.environ.get("PYTHONHASHSEED") != "0":  # The order of a set of strings depends on it.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    arguments = _arguments()
    logging.getLogger().addHandler(logging.NullHandler())
    with made_up_host():
        return int(bool(_search(arguments) if arguments.planted is None else _catch_planted(arguments)))


sys.exit(main())
