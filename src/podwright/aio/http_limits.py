"""How large a reply's headers may be, for every aiohttp client of a server that is not ours."""

from typing import Any

# aiohttp's defaults are 8 KB for a line and 128 headers. A proxy's cookies or an API server's warnings can pass those.
REPLY_LIMITS: dict[str, Any] = {"max_line_size": 10 << 20, "max_field_size": 10 << 20, "max_headers": 10_000}
