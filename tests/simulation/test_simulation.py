"""The quick, fixed part of the simulation. Each test has a process of its own: the audit hook cannot be removed."""

import os
import subprocess
import sys
from pathlib import Path


def simulate(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONHASHSEED": "0"}
    command = [sys.executable, "-m", "simulation", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_the_invariants_hold_and_a_seed_replays_alone():
    together = simulate("0-19", "--digests")
    assert together[-1].startswith("20 runs, 0 failed")
    assert len({line.split()[-1] for line in together[:20]}) == 20
    assert simulate("17-19", "--digests")[:3] == together[17:20]


def test_a_crash_at_every_effect_of_a_story_breaks_nothing():
    assert int(simulate("15", "--every-effect")[-1].split()[0]) > 50


def test_each_planted_bug_is_caught_by_its_invariant():
    caught = {line.split()[1] for line in simulate("0-499", "--planted")}
    assert caught == {
        *("runs-once", "never-reruns", "init-order", "steady-pods-stay", "status-goes-forward", "status-is-true"),
        *("object-goes-last", "volumes-stay", "one-owner", "converges", "nothing-leaks", "no-crash"),
        *("memory-fits", "claims-stay"),
        *("stops-in-order", "aborted-starts-retry", "hooks-finish", "keeps-foreign-data", "full-disk-is-named"),
    }
