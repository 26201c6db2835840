"""The agent's own log: one line an entry, as text or JSON, with a repeating complaint told once."""

import json
import logging
import math
import sys
import time

import msgspec

from podwright.model.text import printable
from podwright.model.times import format_time

QUIET_S = 300  # A warning that repeats within this time is only counted.
_REMEMBERED = 1000


class _Run(msgspec.Struct):
    first: logging.LogRecord
    repeats: int = 0


class _Format(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        part, message = record.name.removeprefix("podwright."), record.getMessage()
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        repeats = getattr(record, "repeats", 0)
        if self._as_json:
            entry = {"ts": record.created * 1000, "level": record.levelname.lower(), "caller": part, "msg": message}
            return json.dumps(entry | {key: value for key, value in (("err", trace), ("repeats", repeats)) if value})
        line = f"{format_time(record.created, micro=True)} {record.levelname:<7} {part}: {printable(message)}"
        line += f" (repeated {repeats} times)" if repeats else ""
        return "\n    ".join((line, *map(printable, trace.splitlines())))


class LogOutput(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self, *, as_json: bool = False) -> None:
        super().__init__(sys.stderr)
        self.setFormatter(_Format(as_json=as_json))
        self._runs: dict[tuple[str, str], _Run] = {}  # The oldest first.

    def emit(self, record: logging.LogRecord) -> None:
        self.tell_counts(record.created)
        key = (record.name, record.getMessage())
        if run := self._runs.get(key):
            run.repeats += 1
            return
        if record.levelno >= logging.WARNING:
            # A copy with no arguments or traceback, which would keep their objects alive.
            self._runs[key] = _Run(logging.LogRecord(record.name, record.levelno, "", 0, key[1], None, None))
            self._runs[key].first.created = record.created
        super().emit(record)

    def tell_counts(self, now: float, *, final: bool = False) -> None:
        """End each quiet time that is over, and say how often its warning came."""
        with self.lock:  # type: ignore[union-attr]
            for key, run in list(self._runs.items()):
                if not final and now < run.first.created + QUIET_S and len(self._runs) < _REMEMBERED:
                    return
                del self._runs[key]
                if run.repeats:
                    ended = time.time() if math.isinf(now) else now  # At exit every quiet time is cut short.
                    run.first.__dict__.update(created=ended, repeats=run.repeats)
                    super().emit(run.first)


def set_up_logging(*, as_json: bool = False, level: int = logging.INFO) -> LogOutput:
    """Libraries are heard only from warnings up, whatever `level` is."""
    output = LogOutput(as_json=as_json)
    logging.basicConfig(handlers=[output], level=logging.WARNING, force=True)
    logging.getLogger("podwright").setLevel(level)
    return output
