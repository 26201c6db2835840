"""One run: a story of steps and faults, then calm, then the deletion of everything."""

import asyncio
import gc
import hashlib
import logging
import os
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from simulation.host import LIFE, Loop
from simulation.settling import leaks, unconverged
from simulation.steps import Steps
from simulation.world import World

PATIENCE_S = 900  # Past the longest back-off and the longest pause between two sweeps.


@dataclass
class Outcome:
    violation: tuple[str, str] | None
    digest: str  # Of every step, call and status with its time.
    effects: int
    tally: Counter


class _Log(logging.Handler):
    """The agent survives its own exceptions, so only its log shows them."""

    def __init__(self, on_note):
        super().__init__()
        self._on_note = on_note

    def emit(self, record):
        if (life := LIFE.get()) and life.alive:
            if record.levelno >= logging.ERROR or record.exc_info:
                life.world.invariants.fail("no-crash", self.format(record))
            elif self._on_note:
                self._on_note(f"{'':9} log: {record.getMessage()}")


def simulate(seed, *, calm=False, crash_at=None, on_note=None):
    """Inside `made_up_host`. A `calm` run has no fault, but for a crash at the effect numbered `crash_at`."""
    random.seed(seed)  # The agent's jitter.
    logger, handler = logging.getLogger(), _Log(on_note)
    logger.addHandler(handler)
    gc.disable()  # A collection may finalise a generator, at a moment that earlier runs would decide.
    try:
        scratch = tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
        with scratch as root, asyncio.Runner(loop_factory=Loop) as runner:
            return runner.run(_run(seed, Path(root), calm, crash_at, on_note))
    finally:
        gc.enable()
        gc.collect(1)
        logger.removeHandler(handler)


async def _run(seed, root, calm, crash_at, on_note):
    world = World(seed, root, crash_at=crash_at, on_note=on_note)
    steps = Steps(world, seed)
    if calm:
        world.fault_rate = 0
    world.start_agent()
    try:
        await steps.play(faults=not calm)
        world.note("== the faults stop")
        world.fault_rate, world.crash_at = 0, crash_at
        world.terminate_at, world.at_next_start = None, []
        steps.supply()
        await _settle(world, "converges", unconverged)
        steps.delete_everything()
        await _settle(world, "nothing-leaks", leaks)
        digest = hashlib.sha256("\n".join(world.trace).encode()).hexdigest()[:16]
        world.tally["virtual seconds"] = int(asyncio.get_running_loop().time())
        return Outcome(world.invariants.violation, digest, world.effects, world.tally)
    finally:
        await world.end()


async def _settle(world, invariant, problems):
    loop = asyncio.get_running_loop()
    began = loop.time()
    while not world.invariants.violation:
        waited_s = loop.time() - began
        await asyncio.sleep(1.3 + waited_s / 8 % 5)
        if world.chores or world.calls_in_flight or not world.life.serving:
            problem = "the agent is not up, or a call is still under way"
        elif not (problem := next(problems(world), None)):
            return
        if waited_s > PATIENCE_S:
            pods = world.life.agent.pods
            waits = {state.pod.uid: [each.message for each in pods.waits(state.pod.uid)] for state in pods.states()}
            world.invariants.fail(invariant, f"{problem}; the agent waits for {waits}")
