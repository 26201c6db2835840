"""A bound on what the `h2` library remembers of calls that have ended.

It notes how each of a connection's last 65,536 streams was closed, so that it can ignore a reply that crosses our
cancellation. On the connection to the runtime, which lasts as long as the agent, those notes would grow to 11 MB.
A reply that comes after its note has gone ends the connection, and the next call opens another.
"""

from h2.connection import H2Connection

MOST_CLOSED_STREAMS = 1024


def limit_closed_streams() -> None:
    """This holds for every later connection of the process, since grpclib has no way to set it for one."""
    H2Connection.MAX_CLOSED_STREAMS = MOST_CLOSED_STREAMS
