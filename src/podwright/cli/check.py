"""`podwright check`: read manifests as the node would, without root or a runtime."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from podwright.manifests.precedence import choose
from podwright.manifests.problems import Problem
from podwright.manifests.reading import Manifest, read_manifests
from podwright.model.api_types.pods import RawPod
from podwright.model.documents.events import MAX_BYTES
from podwright.model.pod import Pod
from podwright.sources.local_files import list_manifests, unreadable

_STDIN = Path("-")


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright check",
        description="Validate Pod, ConfigMap and Secret manifests. Exits with 1 if any has an error.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE|DIR", help="- is standard input")
    parser.add_argument("-o", "--output", choices=["json"], help="print the objects, with their defaults")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on a warning too")
    options = parser.parse_args(argv)

    manifests, problems = check(options.paths)
    for problem in problems:
        print(problem, file=sys.stderr)
    errors = sum(problem.severity == "error" for problem in problems)
    if options.output:
        items = [manifest.obj for manifest in sorted(manifests, key=lambda manifest: manifest.key)]
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2))
    else:
        for manifest in manifests:
            print(f"{manifest.kind} {manifest.namespace}/{manifest.name}: ok")
        counts = (len(manifests), "object"), (errors, "error"), (len(problems) - errors, "warning")
        print(", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for count, noun in counts))
    return 1 if errors or (options.strict and problems) else 0


def check(paths: Sequence[Path]) -> tuple[list[Manifest], list[Problem]]:
    """The objects that a node would take from these paths, and all problems. Blocks."""
    problems: list[Problem] = []
    groups: list[list[Manifest]] = []
    seen: set[Path] = set()
    for path in paths:
        groups.append([])
        for file in _files(path, problems):
            if file in seen:
                continue
            seen.add(file)
            try:
                reading = read_manifests(_read(file, named=file == path), str(file))
            except OSError as error:
                problems.append(unreadable(file, error))
                continue
            groups[-1] += reading.manifests
            problems += reading.problems
    manifests, duplicates = choose(groups)
    if not any(problem.severity == "error" for problem in problems):
        problems += _missing_references(manifests)
    return manifests, problems + duplicates


def _files(path: Path, problems: list[Problem]) -> list[Path]:
    if path == _STDIN:
        return [path]
    try:
        listing = list_manifests(path)
    except OSError as error:
        problems.append(unreadable(path, error))
        return []
    problems += listing.problems
    if not listing.files:
        problems.append(Problem("warning", str(path), "holds no manifest files", "check the path"))
    return listing.files


def _read(file: Path, *, named: bool) -> bytes:
    """A pipe is read only if the user named it."""
    if file == _STDIN:
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    if not named and file.exists() and not file.is_file():
        raise OSError(0, "Not a regular file")
    with file.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def _missing_references(manifests: Sequence[Manifest]) -> list[Problem]:
    defined = {manifest.key for manifest in manifests}
    problems = []
    for manifest in (each for each in manifests if each.kind == "Pod"):
        pod = Pod(cast(RawPod, manifest.obj) | {"metadata": {"name": manifest.name, "uid": ""}})
        for kind, name in sorted(pod.references()):
            if (kind, manifest.namespace, name) not in defined:
                message = f"Pod {pod.name} uses {kind} {manifest.namespace}/{name}, which is in no file"
                remedy = "add it, unless it is optional"
                problems.append(Problem("warning", manifest.source, message, remedy, manifest.line))
    return problems
