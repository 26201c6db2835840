"""What a plan is made for, and what is noticed on the way."""

import re
from dataclasses import dataclass, field

from podwright.upgrade.root import UpgradeError


@dataclass(frozen=True)
class Target:
    minor: int
    is_podwright: bool = False


@dataclass
class Findings:
    errors: list[str] = field(default_factory=list)  # With any of these, nothing is written.
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def parse_minor(text: str) -> int:
    """27 from 1.27, v1.27.3-eks-1 or `kubelet --version`'s line."""
    version = re.fullmatch(r"(?:Kubernetes )?v?1\.([0-9]{1,3})(?:[.+-][\w.+~-]*)?", text.strip())
    if version is None:
        raise UpgradeError(f"{text.strip()[:80]!r} is not a Kubernetes version. Write one such as 1.34.")
    return int(version[1])
