"""Which claims get a PersistentVolume from the manifests, and which a directory of podwright's."""

from msgspec.structs import replace

from podwright.model.objects import Obj
from podwright.workloads.kinds import CLAIM, VOLUME, key_for, key_of, namespace_of
from podwright.workloads.selectors import selects
from podwright.workloads.state import State

DIRECTORY = ""


def bind_claims(state: State) -> State:
    """A binding lasts as long as its claim, so that a later manifest cannot swap the data under a pod.

    A claim that names its volume stays unbound until that exists.
    """
    bindings = {key: volume for key, volume in state.bindings.items() if key in state.objects}
    claims = [obj for key, obj in state.objects.items() if obj["kind"] == CLAIM and key not in bindings]
    for claim in sorted(claims, key=lambda claim: "volumeName" not in claim["spec"]):
        free = (obj for key, obj in state.objects.items() if obj["kind"] == VOLUME and key not in bindings.values())
        fitting = sorted((each for each in free if _fits(claim, each)), key=lambda each: "claimRef" not in each["spec"])
        if fitting:
            bindings[key_of(claim)] = key_of(fitting[0])
        elif "volumeName" not in claim["spec"]:
            bindings[key_of(claim)] = DIRECTORY
    return replace(state, bindings=bindings)


def claims_of(pod: Obj) -> set[str]:
    """The keys of the claims that a pod names."""
    sources = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", ()))
    return {key_for(CLAIM, namespace_of(pod), source["claimName"]) for source in sources if source}


def _fits(claim: Obj, volume: Obj) -> bool:
    asked, offered = claim["spec"], volume["spec"]
    if reserved := offered.get("claimRef"):
        return key_for(CLAIM, reserved["namespace"], reserved["name"]) == key_of(claim)
    if "volumeName" in asked:
        return bool(asked["volumeName"] == volume["metadata"]["name"])
    return (
        asked.get("storageClassName", "") == offered.get("storageClassName", "")
        and asked["volumeMode"] == offered["volumeMode"]
        and set(asked["accessModes"]) <= set(offered.get("accessModes", ()))
        and selects(asked.get("selector", {}), volume["metadata"].get("labels", {}))
    )
