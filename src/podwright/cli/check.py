"""`podwright check`: read manifests as `podwright run` or a node would, without root or a runtime."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from podwright.cli.manifest_options import PATHS_HELP, add_reading_options, finder_for
from podwright.machine.checking import first_pods, obstacles
from podwright.machine.files import read_paths
from podwright.manifests.manifest import Manifest
from podwright.manifests.reading import read_manifests
from podwright.model.pod import Pod
from podwright.sources.local_files import list_manifests
from podwright.workloads.kinds import key_of

_NAMES_SHOWN = 3


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright check",
        description="Validate manifests, and name what would keep a pod from starting. "
        "Exits with 1 if any has an error.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE|DIR", help=PATHS_HELP)
    parser.add_argument("-o", "--output", choices=["json"], help="print the objects, with their defaults")
    parser.add_argument("--pods", action="store_true", help="show the pods that the workloads give, and nothing else")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on a warning too")
    parser.add_argument("--static-pods", action="store_true", help="read them as a node's static pod directory does")
    add_reading_options(parser)
    options = parser.parse_args(argv)
    if options.static_pods and (options.recursive or options.namespace):
        parser.error("a static pod directory has no --recursive or --namespace")

    if options.static_pods:
        found = read_paths(options.paths, list_manifests, lambda name, data: read_manifests(data, name))
    else:
        finder = finder_for(options)
        found = read_paths(options.paths, finder.list, finder.read)
    problems = found.problems + ([] if found.failed else obstacles(found.manifests))
    for problem in problems:
        print(problem, file=sys.stderr)
    errors = sum(problem.severity == "error" for problem in problems)
    pods = first_pods(found.manifests)
    all_pods = [pod for own in pods.values() for pod in own]
    if options.output:
        objects = (manifest.obj for manifest in sorted(found.manifests, key=lambda manifest: manifest.key))
        items = [pod.raw for pod in all_pods] if options.pods else list(objects)
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2))
    elif options.pods:
        print(*all_pods, sep="\n")
    else:
        for manifest in found.manifests:
            print(_line(manifest, pods.get(key_of(manifest.obj))))
        counts = (len(found.manifests), "object"), (errors, "error"), (len(problems) - errors, "warning")
        print(", ".join(_counted(*each) for each in counts) + ("" if pods or errors else "; there is no pod to run"))
    return 1 if errors or (options.strict and problems) else 0


def _line(manifest: Manifest, pods: Sequence[Pod] | None) -> str:
    line = f"{manifest.kind} {'/'.join(filter(None, (manifest.namespace, manifest.name)))}: ok"
    if pods is None or manifest.kind == "Pod":
        return line
    names = [pod.name for pod in pods[:_NAMES_SHOWN]] + ["..."] * (len(pods) > _NAMES_SHOWN)
    when = {"Job": " at a time", "CronJob": " at a time in each run"}.get(manifest.kind, "")
    shown = f": {', '.join(names)}" if manifest.kind == "StatefulSet" and names else ""
    return f"{line}, {_counted(len(pods), 'pod')}{when}{shown}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
