"""URLs as Go reads them. A valid path and any query stay as they were written."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

_REFERENCE = re.compile(
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*):)?"
    r"(?://(?!/)(?:(?P<user>[^/?#]*)@)?(?P<authority>[^/?#]*))?"
    r"(?P<path>[^?#]*)(?P<query>\?[^#]*)?(?P<fragment>#.*)?",
    re.DOTALL,
)
_AUTHORITY = re.compile(r"(?:\[(?P<bracketed>[^\]]*)\]|(?P<host>[^ :\[\\^`{|}]*))(?::(?P<port>[0-9]*))?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_VALID_PATH = re.compile(r"[\w.~%!$&'()*+,/:;=@\[\]-]*", re.ASCII)


class Url(NamedTuple):
    scheme: str = ""
    user: str | None = None  # "name:password", with its escapes.
    host: str = ""
    port: str = ""
    path: str = ""
    query: str = ""  # With its "?".
    fragment: str = ""  # With its "#".

    @property
    def authority(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")

    @property
    def target(self) -> str:
        """What the request line asks for."""
        return (self.path or "/") + self.query

    def __str__(self) -> str:
        """Without the user, whose password must stay out of Events and of Referer."""
        return f"{self.scheme}://{self.authority}{self.path}{self.query}{self.fragment}"


def action_url(scheme: str, host: str, port: int, path: str) -> Url:
    """The URL of an `httpGet`. Its path may be a whole URL, whose scheme and host are replaced."""
    try:
        url = parse_url(path)
    except ValueError:
        url = Url(path=_escaped(path))
    if url.path and not url.path.startswith("/"):
        if url.scheme:
            raise ValueError(f'the path "{path}" reads as a URL with the scheme "{url.scheme}"; begin it with "/"')
        url = url._replace(path=f"/{url.path}")
    return url._replace(scheme=scheme, host=host, port=str(port))


def parse_url(text: str) -> Url:
    """An absolute or relative URL. Raises ValueError."""
    parts = _REFERENCE.fullmatch(text)
    assert parts is not None  # Every text matches.
    scheme, user, authority, path, query, fragment = parts.groups("")
    if _CONTROL.search(text.partition("#")[0]):
        raise ValueError("it has a control character")
    if any(map(_BAD_ESCAPE.search, (user, path, fragment))):
        raise ValueError('a "%" in it is not followed by two hexadecimal digits')
    if not scheme and ":" in path.partition("/")[0]:
        raise ValueError("its scheme is invalid")
    if not (place := _AUTHORITY.fullmatch(authority)):
        raise ValueError("its host or port is invalid")
    if not _VALID_PATH.fullmatch(path):
        path = _escaped(unquote_to_bytes(path.encode(errors="surrogateescape")))
    host, port = (place["bracketed"] or place["host"] or ""), place["port"] or ""
    return Url(scheme.lower(), parts["user"], host, port, path, query, fragment if fragment != "#" else "")


def resolve(base: Url, reference: Url) -> Url:
    """Where a redirect from `base` leads, by section 5.2 of RFC 3986."""
    url = reference._replace(scheme=reference.scheme or base.scheme)
    if not (reference.scheme or reference.host):
        url = url._replace(user=base.user, host=base.host, port=base.port)
        if not url.path:
            url = url._replace(path=base.path, query=url.query or base.query)
        elif not url.path.startswith("/"):
            url = url._replace(path=f"{base.path.rpartition('/')[0]}/{url.path}")
    return url._replace(path=_without_dot_segments(url.path))


def _without_dot_segments(path: str) -> str:
    segments = path.split("/")[1:]
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments[-1:] in (["."], [".."]):
        kept.append("")
    return "".join(f"/{segment}" for segment in kept)


def _escaped(path: str | bytes) -> str:
    return quote(path, safe="$&+,/:;=@")
