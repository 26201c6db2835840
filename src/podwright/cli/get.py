"""podwright get: the objects of one machine."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence

from podwright.cli.local import columns, listens, local_parser, paint, quiet_exits, span
from podwright.cli.machine_options import (
    add_claims_dir,
    add_names,
    add_namespace,
    ask_machine,
    claims_at_rest,
    keys_named,
    known_kind,
)
from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj
from podwright.workloads.kinds import CLAIM, VOLUME, WORKLOADS, key_of, title_of
from podwright.workloads.selectors import parse_selector, selects

_ALL = (*WORKLOADS, "Service")


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "get",
        "List the objects of the installed service or of `podwright run`, as in: get all or get deploy,svc",
        pod=False,
        namespace=False,
    )
    add_names(parser)
    add_namespace(parser)
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="in every namespace")
    parser.add_argument("-l", "--selector", default="", help="only with these labels, such as app=web,tier!=cache")
    parser.add_argument("-o", "--output", choices=["json", "yaml", "name"], help="json and yaml show Secrets' values")
    add_claims_dir(parser)
    options = parser.parse_intermixed_args(argv)

    words, selector = options.names, parse_selector(options.selector)
    keys = keys_named(words, options.namespace) if words[1:] or "/" in words[0] else []
    kinds = [key.partition("/")[0] for key in keys]
    for word in () if keys else words[0].split(","):
        kinds += _ALL if word == "all" else [known_kind(word)]
    with quiet_exits():
        rows = [row for kind in dict.fromkeys(kinds) for row in _rows(options, kind)]
        rows = [row for row in rows if selects(selector, row["object"]["metadata"].get("labels", {}))]
        shown = [row for row in rows if _is_asked_for(row["object"], keys, options)]
        _show(shown, options, alone=len(keys) == 1, with_kind=len(set(kinds)) > 1)
    if missing := sorted(set(keys) - {key_of(row["object"]) for row in shown}):
        raise PodwrightError(f'there is no {", ".join(map(title_of, missing))} in namespace "{options.namespace}".')
    if not shown and not options.output:
        print("No resources found" + (" in this namespace; -A shows all." if rows else "."), file=sys.stderr)
    return 0


def _rows(options: argparse.Namespace, kind: str) -> list[Obj]:
    if kind == CLAIM and os.geteuid() == 0 and not listens(options.socket):
        from podwright.machine.rows import directory_rows

        return directory_rows(claims_at_rest(options))
    return sorted(ask_machine(options.socket, "objects", kind=kind), key=lambda row: key_of(row["object"]))


def _is_asked_for(obj: Obj, keys: Sequence[str], options: argparse.Namespace) -> bool:
    if keys:
        return key_of(obj) in keys
    return bool(options.all_namespaces or obj["kind"] == VOLUME or obj["metadata"]["namespace"] == options.namespace)


def _show(rows: Sequence[Obj], options: argparse.Namespace, *, alone: bool, with_kind: bool) -> None:
    objects = [row["object"] for row in rows]
    documents = objects[:1] if alone else [{"apiVersion": "v1", "kind": "List", "items": objects}]
    if options.output == "name":
        sys.stdout.writelines(f"{title_of(key_of(obj))}\n" for obj in objects)
    elif options.output == "json":
        sys.stdout.writelines(json.dumps(document, indent=2) + "\n" for document in documents)
    elif options.output == "yaml":
        import yaml

        yaml.safe_dump_all(documents, sys.stdout)
    else:
        for index, kind in enumerate(dict.fromkeys(obj["kind"] for obj in objects)):
            own = [row for row in rows if row["object"]["kind"] == kind]
            head, *lines = _table(own, with_kind=with_kind, with_namespace=options.all_namespaces and kind != VOLUME)
            print(*[""] * bool(index), paint(head, "bold"), *lines, sep="\n")


def _table(rows: Sequence[Obj], *, with_kind: bool, with_namespace: bool) -> list[str]:
    titles = [title for title in rows[0]["cells"] if title != "NOTE" or any(row["cells"][title] for row in rows)]
    table = [[*["NAMESPACE"] * with_namespace, "NAME", *titles]]
    for row in rows:
        metadata = row["object"]["metadata"]
        name = title_of(key_of(row["object"])) if with_kind else metadata["name"]
        table.append([*[metadata.get("namespace")] * with_namespace, name, *(_text(row["cells"][t]) for t in titles)])
    return columns(table)


def _text(cell: object) -> str:
    return span(time.time() - cell) if isinstance(cell, float) else "-" if cell in (None, "") else str(cell)
