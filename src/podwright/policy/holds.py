"""What on the node keeps an admitted pod from starting anything new."""

from podwright.model.observed import Observed
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.state import Wait
from podwright.policy.progress import usable_sandbox


def hold_of(pod: Pod, observed: Observed, network_error: str, awaited: Wait | None, now: float) -> Wait | None:
    if network_error and not pod.host_network and not usable_sandbox(pod, observed):
        remedy = "Install a network add-on, or put a CNI configuration where the runtime looks for one."
        message = f"network is not ready: {network_error}"
        return Wait("wait for the node's network", Reason.NETWORK_NOT_READY, message, now, remedy)
    return awaited
