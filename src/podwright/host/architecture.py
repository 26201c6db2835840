"""The machine's architecture, by the name that Kubernetes and images use."""

import platform

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv6l": "arm", "i686": "386"}


def architecture() -> str:
    return _ARCHITECTURES.get(platform.machine(), platform.machine())
