"""Whether and when a container that has exited runs again."""

import contextlib

from msgspec.structs import replace

from podwright.model.hashing import container_hash
from podwright.model.image_names import full_image_name
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Kind, Pod
from podwright.model.times import parse_duration
from podwright.model.work import Intent, Work
from podwright.policy import restart_all

MAX_BACK_OFF_ANNOTATION = "podwright/max-restart-period"
FIRST_BACK_OFF_S = 10
FORGIVEN_AFTER_S = 600  # A run this long ends a crash loop.


def outdated(pod: Pod, container: Container, attempt: Attempt) -> bool:
    """Whether the attempt was made from another image. An edited static pod is a new pod instead."""
    return not pod.origin.replaced_when_edited and attempt.spec_hash not in ("", container_hash(container.raw))


def with_our_hashes(pod: Pod, found: Observed) -> Observed:
    """Kubelet versions hash containers differently, so one that is found with the spec's image is not outdated."""
    attempts = []
    for attempt in found.attempts:
        container = pod.container(attempt.name)
        if container and attempt.image and full_image_name(attempt.image) == full_image_name(container.image):
            attempt = replace(attempt, spec_hash=container_hash(container.raw))
        attempts.append(attempt)
    return replace(found, attempts=tuple(attempts))


def restarts(pod: Pod, container: Container, attempt: Attempt, work: Work) -> bool:
    """Whether a container runs again after this attempt, provided that its pod goes on."""
    if container.kind is Kind.EPHEMERAL:
        return False
    if (kill := work.condemned.get(attempt.id)) and kill.restart:
        return True
    if restart_all.is_reset(attempt) or restart_all.is_cause(container, attempt):
        return True
    if container.kind is Kind.INIT and attempt.exit_code == 0:
        return False
    if restart_all.action_for(container, attempt.exit_code):
        return True
    policy = restart_policy(pod, container)
    return policy == "Always" or (policy == "OnFailure" and attempt.exit_code != 0)


def restart_policy(pod: Pod, container: Container) -> str:
    return container.raw.get("restartPolicy") or pod.restart_policy


def streak(pod: Pod, container: Container, attempt: Attempt, work: Work) -> int:
    """How many restarts the crash loop that this attempt belongs to has had."""
    lasted = attempt.started_at and attempt.finished_at - attempt.started_at >= FORGIVEN_AFTER_S
    kill = work.condemned.get(attempt.id)
    if (
        lasted
        or (kill and kill.at_once)
        or restart_all.is_cause(container, attempt)
        or outdated(pod, container, attempt)
    ):
        return 0
    return work.streaks.get(attempt.id, 0)


def back_off_s(intent: Intent, container: Container, attempt: Attempt, work: Work) -> float:
    """The pause after an exit: none the first time, then 10 s, doubling up to the maximum."""
    count = streak(intent.pod, container, attempt, work)
    if count == 0 or attempt.state is not State.EXITED or attempt.id in intent.skip_back_off:
        return 0
    most_s = intent.max_back_off_s
    if asked := intent.pod.annotations.get(MAX_BACK_OFF_ANNOTATION):
        with contextlib.suppress(ValueError):  # The owner warns of a bad value.
            most_s = max(parse_duration(asked), 1)
    return min(FIRST_BACK_OFF_S * 2.0 ** min(count - 1, 30), most_s)


def restart_at(intent: Intent, container: Container, attempt: Attempt, work: Work) -> float:
    """Unix seconds; 0 if there is no pause."""
    pause_s = back_off_s(intent, container, attempt, work)
    return pause_s and attempt.finished_at + pause_s
