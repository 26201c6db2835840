"""$(VAR) references in commands, arguments, env values and sub-paths."""

import re
from collections.abc import Mapping


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace each known $(NAME), and each $$ by $. An unknown or unclosed reference stays as written."""
    # No reference can end after the last ")". Searching only up to there keeps the time linear.
    end = text.rfind(")") + 1

    def replace(match: re.Match[str]) -> str:
        return "$" if match[1] is None else env.get(match[1], match[0])

    return re.sub(r"\$\$|\$\(([^)]*)\)", replace, text[:end]) + text[end:].replace("$$", "$")
