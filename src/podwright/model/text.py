"""Keeping users' text from acting on a terminal or forging a log line."""


def printable(text: str, keep: str = "") -> str:
    """Write every control character as an escape, which leaves one line unless `keep` says otherwise."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep else char.encode("unicode_escape").decode() for char in text
    )


def whole_characters(text: str) -> str:
    """Join the surrogate pairs that escapes spell. As in Kubernetes, half of one becomes the replacement character."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
