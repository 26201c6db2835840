"""`podwright kubelet`, which is also what runs with flags alone or through a link named kubelet."""

import logging
import os
from collections.abc import Sequence
from importlib import import_module

from podwright.app.log_output import set_up_logging
from podwright.app.process import use_one_heap
from podwright.cli.importing import importing, put_off
from podwright.config.load import asks_for_version, load_settings, read_flags
from podwright.host.process_name import pose_as_kubelet
from podwright.model.errors import ConfigError
from podwright.model.verbosity import log_level

log = logging.getLogger(__name__)

# They are imported on the way, but not used before the pods that already run have been reported.
UNUSED_AT_START = (
    "prometheus_client",  # It loads an HTTP server and client. So metrics are defined with its submodule `metrics`.
    "hyperframe",  # It loads importlib.metadata.
    "google.protobuf.internal.python_message",  # For an interpreter without protobuf's C extension.
    *("calendar", "difflib", "glob", "gzip", "http.client", "idna", "secrets"),
)


def main(argv: Sequence[str]) -> int:
    if asks_for_version(flags := read_flags(argv)):
        from podwright.cli.kubelet_version import print_version

        print_version(flags)
        return 0
    settings, warnings = load_settings(argv)
    output = set_up_logging(as_json=settings.logging_format == "json", level=log_level(settings.verbosity))
    for warning in warnings:
        log.warning("%s", warning)
    if os.geteuid() != 0:
        raise ConfigError("the kubelet makes mounts and cgroups, so it needs root. Run it with sudo.")
    pose_as_kubelet(argv)
    use_one_heap()
    with importing():
        for name in UNUSED_AT_START:
            put_off(name)
        if settings.kubeconfig:
            import_module("podwright.app.cluster")
        from podwright.app.kubelet import run_kubelet
    run_kubelet(settings, output)
    return 0
