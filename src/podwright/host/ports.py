"""Listening on a TCP port."""

import socket


def open_port(address: str, port: int) -> socket.socket:
    """As in Go, the unspecified address of either family means both."""
    if address in ("", "0.0.0.0", "::") and socket.has_dualstack_ipv6():
        return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
