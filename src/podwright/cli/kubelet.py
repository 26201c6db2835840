"""`podwright kubelet`, which is also what runs with flags alone or through a link named kubelet."""

import logging
import os
from collections.abc import Sequence
from importlib import import_module

from podwright.app.log_output import set_up_logging
from podwright.app.process import use_one_heap
from podwright.cli.importing import importing
from podwright.config.load import asks_for_version, load_settings, read_flags
from podwright.host.process_name import pose_as_kubelet
from podwright.model.errors import ConfigError
from podwright.model.verbosity import log_level

log = logging.getLogger(__name__)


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
    with importing():  # It keeps one CPU busy, so another reads the certificate meanwhile.
        if settings.kubeconfig:
            from podwright.kube.identity import read_certificate_ahead

            read_certificate_ahead(settings)
            import_module("podwright.app.cluster")
        from podwright.app.kubelet import run_kubelet
    run_kubelet(settings, output)
    return 0
