"""`podwright docker-shim --check`: tell beforehand what an upgrade from before CRI would restart and end."""

import argparse
import contextlib
from pathlib import Path
from typing import cast

from podwright.config.settings import host_name
from podwright.dockershim.engine import Engine
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.legacy_outcomes import RERUN, predict_outcomes
from podwright.dockershim.legacy_records import LegacyRecords
from podwright.dockershim.settings import ShimSettings
from podwright.kube.client import ApiClient
from podwright.kube.credentials import Credentials, open_access
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.api_types.pods import RawPod
from podwright.model.errors import ConfigError
from podwright.model.pod import FILE
from podwright.model.text import printable
from podwright.sources.local_files import list_manifests


async def check(settings: ShimSettings, options: argparse.Namespace) -> int:
    """Exits with 1 if a run-once pod would run again."""
    async with contextlib.aclosing(Engine(settings.docker_endpoint, settings.request_timeout_s)) as engine:
        inventory = Inventory(engine, LegacyRecords(settings.state))
        found = [await inventory.find(each.id, sandbox=each.is_sandbox) for each in await inventory.legacy()]
    if not any(found):
        print("Docker has no containers from before CRI. Nothing would restart or end.")
        return 0
    node = (options.hostname_override or host_name()).lower()
    pods = _static_pods(options.pod_manifest_path, node) if options.pod_manifest_path else []
    pods += await _api_pods(options.kubeconfig, node) if options.kubeconfig else []
    outcomes = predict_outcomes(filter(None, found), pods if options.pod_manifest_path or options.kubeconfig else None)
    rows = [("POD", "POLICY", "OUTCOME", "RUNNING", "HOST PORTS", "NOTE")]
    rows += [
        (
            each.pod,
            each.policy,
            each.outcome,
            ",".join(each.running) or "-",
            ",".join(each.host_ports) or "-",
            each.note,
        )
        for each in outcomes
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
    return int(any(each.outcome == RERUN for each in outcomes))


def _static_pods(path: Path, node: str) -> list[RawPod]:
    pods = []
    for file in list_manifests(path).files:
        reading = read_manifests(file.read_bytes(), str(file), Origin(node, FILE, str(file)))
        if errors := [str(problem) for problem in reading.problems if problem.severity == "error"]:
            raise ConfigError("\n".join(errors))
        pods += [cast(RawPod, manifest.obj) for manifest in reading.manifests if manifest.kind == "Pod"]
    return pods


async def _api_pods(kubeconfig: Path, node: str) -> list[RawPod]:
    credentials = Credentials()
    credentials.use(open_access(load_kubeconfig(kubeconfig)))
    api = ApiClient(credentials)
    try:
        params = {"fieldSelector": f"spec.nodeName={node}"}
        return list((await api.request("GET", "/api/v1/pods", params=params, timeout_s=10))["items"])
    finally:
        await api.disconnect()
