"""Keeping users' text from acting on a terminal or forging a log line."""

_MAX_QUOTED = 80


def printable(text: str, keep: str = "") -> str:
    """Write every control character as an escape, which leaves one line unless `keep` says otherwise."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep else char.encode("unicode_escape").decode() for char in text
    )


def clipped(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "..."


def quoted(value: object) -> str:
    """A user's value, short enough for a message. Never pass a value that may be secret."""
    return f'"{clipped(str(value))}"'


def whole_characters(text: str) -> str:
    """Join the surrogate pairs that escapes spell. As in Kubernetes, half of one becomes the replacement character."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
