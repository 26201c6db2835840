"""`podwright docker-shim`, which serves CRI when the guest's runtime is Docker."""

import os
import shlex

from podlab import layout, node
from podlab.services import Service, await_ready


def service() -> Service:
    return node.service("shim")


def start() -> None:
    from podlab import cri  # Late: gRPC is slow to import, and most commands never start the shim.

    shim = service()
    if shim.pid() is None:
        shim.start(
            [
                *("podwright", "docker-shim", f"--container-runtime-endpoint=unix://{layout.SHIM_SOCKET}"),
                *("--network-plugin=cni", f"--pod-infra-container-image={layout.PAUSE_IMAGE}"),
                *(f"--cni-bin-dir={layout.CNI_BIN_DIR}", f"--cni-conf-dir={layout.CNI_CONF_DIR}"),
                "--metrics-bind-addr=127.0.0.1:9357",
                *shlex.split(os.environ.get("LAB_SHIM_FLAGS", "")),
            ]
        )
    await_ready(shim, lambda: cri.answers(layout.SHIM_SOCKET))
