"""Records that must stay out of logs."""


class Opaque:
    """The first base of a record that may hold a secret. Its repr shows no field."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"
