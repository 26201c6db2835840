"""A pretend process, whose life follows its command as it would on busybox.

A command is one of the forms below, or `sh -c` with several of them joined by `;` or `&&`:

    true    false    exit K    sleep N    sleep N & wait    echo TEXT [>&2]    while true; do ...; done
    touch F    rm F    test -f F    cat F    trap 'COMMANDS' TERM

As on Linux, the first process of a PID namespace ignores TERM unless it has a trap; a trap runs at once.
A program with `no-such` in its name cannot start. Any other program is a server: it runs until TERM.
"""

import asyncio
import math
import re
import shlex
from collections import deque
from collections.abc import Callable, Sequence

KILLED = 137
TERMINATED = 143


def cannot_start(argv: Sequence[str]) -> str:
    """Why the program would not start, in runc's words, or an empty string."""
    if argv and "no-such" not in argv[0]:
        return ""
    return f'exec: "{argv[0] if argv else ""}": executable file not found in $PATH'


def _parse(script: str) -> deque[list[str]]:
    script = re.sub(r"while (true|:); *do .*done", "sleep infinity", script, flags=re.DOTALL)
    lexer = shlex.shlex(script.replace("\n", ";"), posix=True, punctuation_chars=";&>")
    lexer.whitespace_split = True
    steps: deque[list[str]] = deque([[]])
    for word in lexer:
        if word == "&&":
            steps.extend((["&&"], []))
        elif word in (";", "&"):
            steps.append([])
        else:
            steps[-1].append(word)
    return deque(step for step in steps if step)


class Process:
    """Runs on loop timers alone. `on_exit` is called once, and never from inside the constructor."""

    def __init__(
        self,
        argv: Sequence[str],
        files: set[str],
        on_output: Callable[[str, bytes], None],
        on_exit: Callable[[int], None],
        *,
        is_init: bool = False,
    ) -> None:
        is_script = len(argv) > 2 and argv[0].endswith("sh") and argv[1] == "-c"
        self._steps = _parse(argv[2]) if is_script else deque([list(argv)])
        self._files = files
        self._on_output = on_output
        self._on_exit = on_exit
        self._is_init = is_init
        self._trap: str | None = None
        self._status = 0
        self._timer: asyncio.Handle | None = asyncio.get_running_loop().call_soon(self._resume)
        self._begun = False
        self.ended = asyncio.Event()

    def terminate(self) -> None:
        """Deliver TERM."""
        if not self._begun:
            self._resume()
        if self.ended.is_set():
            return
        if self._trap:
            self._steps = _parse(self._trap) + deque([["sleep", "infinity"]])
            self._trap = ""
            self._resume()
        elif self._trap is None and not self._is_init:
            self.end(TERMINATED)

    def end(self, code: int) -> None:
        if not self.ended.is_set():
            if self._timer:
                self._timer.cancel()
            self.ended.set()
            self._on_exit(code)

    def _resume(self) -> None:
        self._begun = True
        if self._timer:
            self._timer.cancel()
        while self._steps:
            program, *args = self._steps.popleft()
            pause_s = self._run(program.rpartition("/")[2], args)
            if pause_s:
                if pause_s < math.inf:
                    self._timer = asyncio.get_running_loop().call_later(pause_s, self._resume)
                return
        self.end(self._status)

    def _run(self, program: str, args: list[str]) -> float:
        """Carry out one step, and return how long it takes."""
        previous, self._status = self._status, 0
        match program, args:
            case "&&", _:
                if previous and self._steps:
                    self._steps.popleft()
                    self._status = previous
            case "sleep", [seconds]:
                return float(seconds)
            case "exit", _:
                self._status = int(args[0]) if args else previous
                self._steps.clear()
            case "false", _:
                self._status = 1
            case "echo", [*words, ">&", "2"]:
                self._on_output("stderr", " ".join(words).encode() + b"\n")
            case "echo", _:
                self._on_output("stdout", " ".join(args).encode() + b"\n")
            case "touch", _:
                self._files.update(args)
            case "rm", _:
                self._files.difference_update(args)
            case "test" | "cat", [*_, path]:
                self._status = int(path not in self._files)
            case "trap", [action, *_]:
                self._trap = action
            case "exec", _:
                self._steps = deque([args])
            case "true" | ":" | "wait", _:
                pass
            case _:
                self._trap = "exit 0" if self._trap is None else self._trap
                return math.inf
        return 0
