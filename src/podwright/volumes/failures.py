"""A volume's failure, worded as the Go kubelet's Events are."""

from pathlib import Path

from podwright.model.errors import BlockedError, PodwrightError, describe
from podwright.model.reasons import Reason
from podwright.volumes.base import VolumeError, quoted

FAILURES = (PodwrightError, OSError, ValueError)  # ValueError: a quantity or field path in the spec.
_WORDED = (Reason.FAILED_MOUNT, Reason.FAILED_MAP_VOLUME, Reason.VOLUME_ATTACHMENT_LIMIT_EXCEEDED)


def remedy(error: Exception) -> str:
    return error.remedy if isinstance(error, VolumeError | BlockedError) else ""


def blocked(volume: str, error: Exception) -> BlockedError:
    if isinstance(error, BlockedError) and error.reason in _WORDED:
        return error
    step = error.step if isinstance(error, VolumeError) else "MountVolume.SetUp"
    reason = Reason.FAILED_MAP_VOLUME if step.startswith("MapVolume") else Reason.FAILED_MOUNT
    return BlockedError(reason, f"{step} failed for volume {quoted(volume)} : {describe(error)}", remedy(error))


def kept_message(paths: list[Path]) -> str:
    """For an Event with the reason VolumeDataKept."""
    named = ", ".join(map(quoted, paths[:5])) + (f" and {len(paths) - 5} more" if paths[5:] else "")
    return (
        f"Kept {named}, which the node did not write. Data is written to such a path while its volume is not mounted. "
        "Save what you need, then delete it."
    )
