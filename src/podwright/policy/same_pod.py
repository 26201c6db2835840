"""Whether what a runtime shows of a pod agrees with a manifest. Agreement is no proof: probes, for one, never show."""

from collections.abc import Mapping, Sequence

import msgspec

from podwright.model import labels
from podwright.model.api_types.containers import RawContainer
from podwright.model.hashing import container_hash
from podwright.model.pod import Pod


class Shown(msgspec.Struct, frozen=True):
    """One container. `argv` and `env` are empty if the runtime does not tell them."""

    name: str
    spec_hash: str
    argv: Sequence[str] = ()
    env: Sequence[str] = ()  # Each is NAME=value.


def agrees(pod: Pod, sandbox_labels: Mapping[str, str], containers: Sequence[Shown]) -> bool:
    """Without a container nothing shows which kubelet made the pod, and there is little to keep."""
    wanted = {each.name: each.raw for each in pod.all_containers}
    added = (labels.POD_NAME, labels.POD_NAMESPACE, labels.POD_UID, labels.CONTAINER_NAME)
    return (
        bool(containers)
        and pod.labels == {key: value for key, value in sandbox_labels.items() if key not in added}
        and all(each.name in wanted and _container_agrees(wanted[each.name], each) for each in containers)
    )


def _container_agrees(wanted: RawContainer, shown: Shown) -> bool:
    return shown.spec_hash == container_hash(wanted) and _argv_agrees(wanted, shown) and _env_agrees(wanted, shown)


def _argv_agrees(wanted: RawContainer, shown: Shown) -> bool:
    """Without a command, the image's entry point comes first. A word with a dollar sign may have been expanded."""
    words = [*(wanted.get("command") or ()), *(wanted.get("args") or ())]
    if not (words and shown.argv):
        return True
    argv = shown.argv if wanted.get("command") else shown.argv[-len(words) :]
    return len(argv) == len(words) and all("$" in word or word == ran for word, ran in zip(words, argv, strict=True))


def _env_agrees(wanted: RawContainer, shown: Shown) -> bool:
    values = {each["name"]: each.get("value", "") for each in wanted.get("env") or ()}
    literal = {f"{name}={value}" for name, value in values.items() if value and "$" not in value}
    return not shown.env or literal <= set(shown.env)
