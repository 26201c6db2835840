"""Which claims a pod and its containers refer to, and whether the pod may use them. Pure."""

from dataclasses import dataclass

from podwright.model.api_types.resource_claims import DeviceRequestAllocationResult, ResourceClaim
from podwright.model.errors import BlockedError
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason


@dataclass(frozen=True)
class Use:
    """A container's use of a ResourceClaim."""

    claim: str
    request: str  # Empty for all of the claim's requests.
    label: str = ""  # Its name in the container's status. An extended resource has none.


def unprepared(cause: str, remedy: str) -> BlockedError:
    message = f"Failed to prepare dynamic resources: {cause}"
    return BlockedError(Reason.FAILED_PREPARE_DYNAMIC_RESOURCES, message, remedy)


def claims_of(pod: Pod) -> dict[str, bool]:
    """By name, whether each ResourceClaim was made from a template for this pod. Raises BlockedError."""
    names, claims = _claim_names(pod), {}
    for entry in pod.spec.get("resourceClaims") or ():
        if entry["name"] not in names:
            cause = f"the ResourceClaim for {entry['name']} has not been created yet"
            raise unprepared(cause, "Check its ResourceClaimTemplate, and the controller manager.")
        if name := names[entry["name"]]:
            claims[name] = not entry.get("resourceClaimName")
    if extended := pod.api_status.get("extendedResourceClaimStatus"):
        claims[extended["resourceClaimName"]] = False
    return claims


def uses_of(pod: Pod, container: Container) -> list[Use]:
    names, uses = _claim_names(pod), []
    for entry in container.resources.get("claims") or ():
        if name := names.get(entry["name"]):
            request = entry.get("request", "")
            uses.append(Use(name, request, f"claim:{entry['name']}/{request}".removesuffix("/")))
    if extended := pod.api_status.get("extendedResourceClaimStatus"):
        uses += [
            Use(extended["resourceClaimName"], mapping["requestName"])
            for mapping in extended.get("requestMappings") or ()
            if mapping["containerName"] == container.name and container.requests.get(mapping["resourceName"])
        ]
    return uses


def allocated_devices(pod: Pod, claim: ResourceClaim, *, from_template: bool) -> list[DeviceRequestAllocationResult]:
    """Raises BlockedError unless the claim is allocated, and is this pod's to use."""
    metadata, status = claim["metadata"], claim.get("status") or {}
    name, owners = metadata["name"], metadata.get("ownerReferences") or ()
    if from_template and not any(owner.get("controller") and owner["uid"] == pod.uid for owner in owners):
        cause = f"ResourceClaim {pod.namespace}/{name} was not created for Pod {pod} (Pod is not owner)"
        raise unprepared(cause, "Create the pod again.")
    remedy = "Let the scheduler place the pod: leave out its nodeName."
    if not any(consumer["uid"] == pod.uid for consumer in status.get("reservedFor") or ()):
        cause = f"pod {pod.name} ({pod.uid}) is not allowed to use ResourceClaim {name} ({metadata['uid']})"
        raise unprepared(f"{cause}: it is not reserved for the pod", remedy)
    if "allocation" not in status:
        raise unprepared(f"ResourceClaim {name}: not allocated", remedy)
    return status["allocation"].get("devices", {}).get("results") or []


def _claim_names(pod: Pod) -> dict[str, str]:
    """By the pod's own name for each, as far as they are known. It is "" where the template needed no claim."""
    made = pod.api_status.get("resourceClaimStatuses") or ()
    named = (entry for entry in pod.spec.get("resourceClaims") or () if entry.get("resourceClaimName"))
    return {entry["name"]: entry.get("resourceClaimName") or "" for entry in (*made, *named)}
