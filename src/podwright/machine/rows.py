"""One line of `podwright get`. The command also makes those of claims itself, where no agent runs."""

from collections.abc import Collection, Mapping
from typing import Any

from podwright.machine.claims import ClaimDirectories
from podwright.model.objects import Obj
from podwright.model.times import format_time
from podwright.workloads.kinds import CLAIM, VOLUME, namespace_of


def row(obj: Obj, cells: Mapping[str, Any], since: float | None, note: str = "") -> Obj:
    """A cell that is a float is a Unix time, which is shown as an age."""
    metadata = obj["metadata"] | ({} if obj["kind"] == VOLUME else {"namespace": namespace_of(obj)})
    if since is not None:
        metadata.setdefault("creationTimestamp", format_time(since))
    return {"object": obj | {"metadata": metadata}, "cells": {**cells, "AGE": since and float(since), "NOTE": note}}


def directory_rows(directories: ClaimDirectories, but: Collection[str] = ()) -> list[Obj]:
    """The claims whose data is on disk, other than those with the keys in `but`. Blocks."""
    rows = []
    for key in directories.existing():
        if key not in but:
            _, namespace, name = key.split("/")
            obj = {"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": name, "namespace": namespace}}
            status = "Bound" if directories.is_mounted(key) else "Released"
            rows.append(row(obj, {"STATUS": status, "VOLUME": str(directories.path(key))}, None))
    return rows
