"""Turning the bytes of one file into the objects that one machine runs."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from podwright.manifests.decoding import mismatch
from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.problems import Findings, Problem, Site
from podwright.manifests.reading import documents_of, is_misspelt, read_object, reading_of
from podwright.manifests.static import SERVER_FIELDS
from podwright.model.objects import Obj, dig
from podwright.model.text import clipped
from podwright.workloads import habits
from podwright.workloads.decoding import decode_spec, decode_struct, encode_spec
from podwright.workloads.kinds import CLAIM, KINDS, VOLUME
from podwright.workloads.spec_checks import check_claim, check_name, check_spec
from podwright.workloads.specs import SPECS, PersistentVolumeSpec

STDIN = "-"
_LISTS = ("List", *(kind + "List" for kind in KINDS))
_OWN_GROUPS = ("", "apps", "batch", "extensions", "core")  # In any other, a kind such as Service is someone's own.
_HOOKS_THAT_RUN = {"pre-install", "post-install", "pre-upgrade", "post-upgrade"}
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_VOLUME_SOURCES = ("hostPath", "local", "nfs")
_VOLUME_FIELDS = {*PersistentVolumeSpec.__struct_encode_fields__}


def read_workloads(data: bytes, source: str, namespace: str = "") -> Reading:
    """Parse, default and validate. No input makes this raise.

    `source` is the file's path, or - for standard input. Objects that name no namespace get `namespace`.
    """
    findings = Findings(source)
    if Path(source).name in _KUSTOMIZATIONS:
        remedy = "to use it, run: kubectl kustomize DIRECTORY | podwright run -"
        findings.add("warning", 0, "", "is for kustomize, and is not applied", remedy)
        return reading_of([], findings)
    reader = _Reader(Path.cwd() if source.startswith("/dev/") else Path(source).absolute().parent, namespace)
    manifests = [
        manifest
        for tree, site in documents_of(data, findings)
        for kind, obj, at in reader.objects(tree, site)
        if (manifest := reader.read(kind, obj, at))
    ]
    return reading_of(manifests, findings, reader.skipped)


def skipped_problem(readings: Iterable[Reading], source: str) -> list[Problem]:
    """The one line that names what these files hold in vain."""
    names = sorted({name for reading in readings for name in reading.skipped})
    return [Problem("warning", source, f"not used on one machine: {', '.join(names)}")] if names else []


class _Reader:
    def __init__(self, directory: Path, namespace: str) -> None:
        self._directory, self._namespace = directory, namespace
        self.skipped: list[str] = []

    def objects(self, tree: Any, site: Site, implied: str = "") -> Iterator[tuple[str, Obj, Site]]:
        """The objects of the kinds that run. The items of a list such as PodList need not name their kind."""
        if not isinstance(tree, dict):
            site.error("is not a Kubernetes object", "begin with apiVersion and kind, and put --- between objects")
            return
        kind = tree.get("kind") or implied
        version = tree.get("apiVersion") or (KINDS[implied].api_version if implied else "")
        if not isinstance(kind, str) or not kind:
            (site / "kind").error("is required", "write one such as Pod, Deployment or Service")
        elif not isinstance(version, str):
            mismatch(site / "apiVersion", version, "text", "write one such as v1 or apps/v1")
        elif kind in _LISTS:
            yield from self._items(tree, site, kind.removesuffix("List"))
        elif version.rpartition("/")[0] not in _OWN_GROUPS:
            self.skipped.append(clipped(f"{kind} of {version}" if kind in KINDS else kind))
        elif kind not in KINDS:
            if not is_misspelt(kind, (*KINDS, *_LISTS), site / "kind"):
                self.skipped.append(clipped(kind))
        elif hook := _idle_hook(tree):
            self.skipped.append(f"Helm's {clipped(hook)} hooks")
        elif version != (wanted := KINDS[kind].api_version):
            removed = f"{clipped(version)} has been removed from Kubernetes" if "beta" in version else ""
            (site / "apiVersion").error(removed or f"must be {wanted} for a {kind}", f"write apiVersion: {wanted}")
        else:
            yield kind, tree | {"apiVersion": version, "kind": kind}, site

    def _items(self, tree: Obj, site: Site, implied: str) -> Iterator[tuple[str, Obj, Site]]:
        _warn_of_others(tree, ("apiVersion", "kind", "metadata", "items"), site, "a list has its objects under items")
        if not isinstance(items := tree.get("items") or [], list):
            (site / "items").error("must be a list", "start each object with -")
            return
        for index, item in enumerate(items):
            yield from self.objects(item, site / "items" / index, implied)

    def read(self, kind: str, tree: Obj, site: Site) -> Manifest | None:
        metadata = tree.get("metadata")
        if self._namespace and kind != VOLUME and isinstance(metadata, dict) and not metadata.get("namespace"):
            tree = tree | {"metadata": metadata | {"namespace": self._namespace}}
        errors = site.findings.counts["error"]
        obj = self._with_spec(kind, tree, site) if kind in SPECS or kind == CLAIM else self._plain(kind, tree, site)
        if obj is None or site.findings.counts["error"] > errors:
            return None
        metadata = obj["metadata"]
        habits.warn_of_annotations(metadata, site / "metadata")
        for name in (*SERVER_FIELDS, "creationTimestamp", "generation"):
            metadata.pop(name, None)
        namespace = "" if kind == VOLUME else metadata.get("namespace") or "default"
        return Manifest(kind, namespace, metadata["name"], obj, site.findings.source, site.line)

    def _plain(self, kind: str, tree: Obj, site: Site) -> Obj | None:
        """A Pod, a ConfigMap or a Secret."""
        manifest = read_object(kind, tree, site, adjust_pod=functools.partial(habits.translate_pod, self._directory))
        return manifest.obj if manifest else None

    def _with_spec(self, kind: str, tree: Obj, site: Site) -> Obj | None:
        _warn_of_others(tree, ("apiVersion", "kind", "metadata", "spec", "status"), site, "check its indentation")
        errors = site.findings.counts["error"]
        metadata = decode_struct("v1.ObjectMeta", tree.get("metadata") or {}, site / "metadata")
        if "name" in metadata:
            check_name(kind, metadata["name"], site / "metadata" / "name")
        elif site.findings.counts["error"] == errors:
            (site / "metadata" / "name").error("is required", f"give the {kind} a name")
        spec = self._spec(kind, tree.get("spec") or {}, site / "spec")
        return spec and {"apiVersion": tree["apiVersion"], "kind": kind, "metadata": metadata, "spec": spec}

    def _spec(self, kind: str, tree: Any, site: Site) -> Obj | None:
        if kind == CLAIM:
            if claim := decode_struct("PersistentVolumeClaimSpec", tree, site):
                check_claim(claim, site)
            return claim or None
        if kind == VOLUME and isinstance(tree, dict) and tree.keys().isdisjoint(_VOLUME_SOURCES):
            storage = clipped(", ".join(sorted(tree.keys() - _VOLUME_FIELDS))) or "no storage"
            site.warn(f"a PersistentVolume on {storage} is not used", "use hostPath, local or nfs, or leave it out")
            return None
        claims = _claim_names(tree) if kind == "StatefulSet" else []
        spec = decode_spec(SPECS[kind], tree, site, functools.partial(self._template, claims))
        if spec is None:
            return None
        check_spec(spec, site)
        if isinstance(spec, PersistentVolumeSpec) and spec.host_path:
            habits.anchor_path(self._directory, spec.host_path)
        encoded: Obj = encode_spec(spec)
        return encoded

    def _template(self, claims: list[str], tree: Any, site: Site) -> Obj:
        """Read as a Pod. Each claim template becomes a volume whose claim has, for now, the template's name."""
        if not isinstance(tree, dict):
            mismatch(site, tree, "a mapping", "give it metadata and spec")
            return {}
        metadata, spec = tree.get("metadata") or {}, tree.get("spec")
        if isinstance(metadata, dict):
            metadata = metadata | {"name": "template"}
        if claims and isinstance(spec, dict) and isinstance(volumes := spec.get("volumes") or [], list):
            made = {name: {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims}
            volumes = [made.pop(str(dig(each, "name")), each) for each in volumes]
            spec = spec | {"volumes": [*volumes, *made.values()]}
        pod = self._plain("Pod", tree | {"metadata": metadata, "spec": spec}, site)
        if pod is None:
            return {}
        habits.warn_of_annotations(pod["metadata"], site / "metadata")
        kept = {name: value for name, value in pod["metadata"].items() if name in ("labels", "annotations")}
        return {"metadata": kept, "spec": pod["spec"]}


def _claim_names(spec: Any) -> list[str]:
    templates = dig(spec, "volumeClaimTemplates")
    names = (dig(each, "metadata", "name") for each in templates) if isinstance(templates, list) else ()
    return [name for name in names if isinstance(name, str) and name]


def _idle_hook(tree: Obj) -> str:
    """The event of a Helm hook that has no part in an installation, such as a test."""
    hooks = dig(tree, "metadata", "annotations", "helm.sh/hook")
    events = [event.strip() for event in hooks.split(",")] if isinstance(hooks, str) else []
    return events[0].removesuffix("-success") if events and _HOOKS_THAT_RUN.isdisjoint(events) else ""


def _warn_of_others(tree: Obj, known: tuple[str, ...], site: Site, remedy: str) -> None:
    for name in tree:
        if name not in known:
            (site / name).warn("unknown field, ignored", remedy)
