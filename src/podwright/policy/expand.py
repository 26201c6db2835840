"""$(VAR) references in commands, arguments, env values and sub-paths."""

import re
from collections.abc import Mapping

from podwright.model.errors import BlockedError
from podwright.model.reasons import Reason

MAX_GROWTH_CHARS = 128 * 1024  # Linux starts no program with a longer argument or variable.
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def references(text: str) -> list[str]:
    """The names that `expand` would look up."""
    return [name for name in _REFERENCE.findall(text, 0, _end_of_references(text)) if name]


def _end_of_references(text: str) -> int:
    """No reference can end after the last ")". Searching only up to there keeps the time linear."""
    return text.rfind(")") + 1


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace each known $(NAME), and each $$ by $. An unknown or unclosed reference stays as written.

    Raises BlockedError if the references come to too much: variables that double one another would fill any memory.
    """
    end, growth = _end_of_references(text), 0

    def replace(match: re.Match[str]) -> str:
        nonlocal growth
        value = "$" if match[1] is None else env.get(match[1], match[0])
        growth += len(value) - len(match[0])
        if growth > MAX_GROWTH_CHARS:
            message = f"expanding $({match[1][:100]}) makes a value grow by more than 128 KiB"
            raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Pass large values in a volume.")
        return value

    return _REFERENCE.sub(replace, text[:end]) + text[end:].replace("$$", "$")
