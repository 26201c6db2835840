"""Errors that cross layers. Code branches on the type, never on the text."""


class PodwrightError(Exception):
    """A failure whose message is fit for an operator: the thing, the cause and the remedy."""


class ConfigError(PodwrightError):
    """A flag, setting or file that the node cannot start with."""


class UnavailableError(PodwrightError):
    """The runtime or the API server cannot answer now. It says nothing about the thing asked for."""


class BlockedError(PodwrightError):
    """One step of one pod cannot be done now, and is tried again.

    `reason` is upstream's word for it, such as FailedMount: it goes into Events and waiting states.
    """

    def __init__(self, reason: str, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.remedy = remedy
