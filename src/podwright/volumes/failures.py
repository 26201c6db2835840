"""A volume's failure, worded as the Go kubelet's Events are."""

from podwright.model.errors import BlockedError, PodwrightError
from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.chores import describe

FAILURES = (PodwrightError, OSError, ValueError)  # ValueError: a quantity or field path in the spec.


def cause(error: Exception) -> str:
    return describe(error) if isinstance(error, OSError) else str(error)


def remedy(error: Exception) -> str:
    return error.remedy if isinstance(error, VolumeError | BlockedError) else ""


def blocked(volume: str, error: Exception) -> BlockedError:
    if isinstance(error, BlockedError) and error.reason in ("FailedMount", "FailedMapVolume"):
        return error
    step = error.step if isinstance(error, VolumeError) else "MountVolume.SetUp"
    reason = "FailedMapVolume" if step.startswith("MapVolume") else "FailedMount"
    return BlockedError(reason, f"{step} failed for volume {quoted(volume)} : {cause(error)}", remedy(error))
