"""Keeping users' text from acting on a terminal or forging a log line."""


def printable(text: str) -> str:
    """Return one line with every control character written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
