"""Turning the bytes of one manifest file into its objects and its problems."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

from podwright.manifests.decoding import decode, encode
from podwright.manifests.defaults import apply_defaults
from podwright.manifests.fingerprint import print_later_fields
from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.problems import Findings, Site, nearest, one_of
from podwright.manifests.static import Origin, make_static
from podwright.manifests.support import find_unsupported
from podwright.manifests.validation import validate
from podwright.model.api_types.pods import RawPod
from podwright.model.documents.events import UnreadableError, decode_text
from podwright.model.documents.reader import Node, read_documents
from podwright.model.objects import Obj
from podwright.model.text import quoted

KINDS = ("Pod", "ConfigMap", "Secret")
_LISTS = ("List", *(kind + "List" for kind in KINDS))
_CONTROLLERS = (
    "Deployment",
    "DaemonSet",
    "StatefulSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
)


def read_manifests(data: bytes, source: str, origin: Origin | None = None) -> Reading:
    """Parse, default and validate. No input makes this raise.

    `source` names the file in problems. With an `origin`, each pod is made a static pod.
    """
    findings = Findings(source)
    manifests = [
        manifest
        for document, top in documents_of(data, findings)
        for kind, tree, site in _objects(document, top)
        if (manifest := read_object(kind, tree, site, origin))
    ]
    return reading_of(manifests, findings)


def documents_of(data: bytes, findings: Findings) -> Iterator[tuple[Any, Site]]:
    documents = _documents(data, findings)
    if not documents and not findings.problems:
        findings.add("warning", 0, "", "holds no objects", "put a manifest in it or remove it")
    return ((document.plain(exact=True), Site(findings, document.line_of)) for document in documents)


def reading_of(manifests: Iterable[Manifest], findings: Findings, skipped: Iterable[str] = ()) -> Reading:
    problems = tuple(sorted(dict.fromkeys(findings.problems), key=lambda problem: problem.line))
    return Reading(() if findings.counts["error"] else tuple(manifests), problems, tuple(dict.fromkeys(skipped)))


def _documents(data: bytes, findings: Findings) -> list[Node]:
    """The documents of the file; none if it cannot be read, which `findings` then says."""
    try:
        # A file made by joining others has a byte order mark wherever one of them began.
        text = decode_text(data).replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff")
        return list(read_documents(text, lambda line, *problem: findings.add("warning", line, "", *problem)))
    except UnreadableError as error:
        findings.add("error", error.line, "", str(error), error.remedy)
        return []


def _objects(tree: Any, site: Site, implied: str = "") -> list[tuple[str, Obj, Site]]:
    """The objects of a kind that we read. The items of a PodList need not name their kind."""
    if not isinstance(tree, dict):
        remedy = "begin with apiVersion: v1 and kind: Pod, and put --- between objects"
        site.error("is not a Kubernetes object", remedy)
        return []
    kind = tree.get("kind") or implied
    version = tree.get("apiVersion") or ("v1" if implied else "")
    if not isinstance(kind, str) or not kind:
        (site / "kind").error("is required", f"write kind: {one_of(KINDS)}")
    elif kind not in KINDS and kind not in _LISTS:
        _other_kind(kind, version, site / "kind")
    elif version != "v1":
        (site / "apiVersion").error(f"must be v1 for a {kind}", "write apiVersion: v1")
    elif kind in KINDS:
        return [(kind, tree | {"apiVersion": "v1", "kind": kind}, site)]
    elif not isinstance(items := tree.get("items") or [], list):
        (site / "items").error("must be a list", "start each object with -")
    else:
        for name in tree:
            if name not in ("apiVersion", "kind", "metadata", "items"):
                (site / name).warn("unknown field, ignored", "a list has its objects under items")
        inner = kind.removesuffix("List")
        return [found for n, item in enumerate(items) for found in _objects(item, site / "items" / n, inner)]
    return []


def _other_kind(kind: str, version: object, site: Site) -> None:
    if is_misspelt(kind, (*KINDS, *_LISTS) if version in ("v1", "") else (), site):
        return
    if kind in _CONTROLLERS:
        site.warn(f"a {kind} needs a cluster or `podwright run`, and is ignored", "write its pod template as a Pod")
    else:
        site.warn(f"{quoted(kind)} is ignored", f"a node reads only a {one_of(KINDS)}")


def is_misspelt(kind: str, known: Sequence[str], site: Site) -> bool:
    """A misspelt kind is an error, which keeps the running pod. As an ignored kind, it would stop the pod."""
    near = [each for each in known if abs(len(each) - len(kind)) <= 2]
    scrambled = [each for each in near if sorted(each.lower()) == sorted(kind.lower())]
    if meant := next(iter(scrambled), None) or nearest(kind, near):
        site.error(f"{quoted(kind)} is not a kind", f"did you mean {quoted(meant)}?")
    elif not (kind.isascii() and kind.isalnum()):
        site.error(f"{quoted(kind)} is not a kind", "write one such as Pod in plain letters")
    else:
        return False
    return True


def _warn_of_claims(pod: Obj, site: Site) -> None:
    for index, volume in enumerate(pod.get("spec", {}).get("volumes", ())):
        for claim in volume.keys() & ("persistentVolumeClaim", "ephemeral"):
            at = site / "spec" / "volumes" / index / claim
            at.warn("a static pod cannot use a volume claim, so it will not start", "use hostPath")


def read_object(
    kind: str,
    tree: Obj,
    site: Site,
    origin: Origin | None = None,
    adjust_pod: Callable[[Obj, Site], None] = _warn_of_claims,
) -> Manifest | None:
    """A Pod, a ConfigMap or a Secret. `adjust_pod` gets a pod once its types are right, and may change it."""
    errors = site.findings.counts["error"]
    obj = decode(kind, tree, site)
    if site.findings.counts["error"] > errors:
        return None  # The later steps rely on the types.
    if obj.pop("status", None):
        (site / "status").warn("is ignored: the node reports it", "remove it")
    if kind == "Pod":
        adjust_pod(obj, site)
    later_fields = print_later_fields(obj, site) if kind == "Pod" and origin else ""
    apply_defaults(kind, obj, site)
    validate(kind, obj, site)
    if site.findings.counts["error"] > errors:
        return None
    namespace, name = obj["metadata"].get("namespace") or "default", obj["metadata"]["name"]
    identity = ""
    if kind == "Pod":
        for path, message, remedy in find_unsupported(obj):
            Site(site.findings, site.line_of, site.path + path).warn(message, remedy)
        if origin:
            identity = make_static(cast(RawPod, obj), later_fields, origin, site)
    elif obj.get("immutable"):
        (site / "immutable").warn("is ignored: an edit of the file changes the object", "remove it")
    return Manifest(kind, namespace, name, encode(kind, obj), site.findings.source, site.line, identity)
