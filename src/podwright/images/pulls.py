"""Getting a container's image onto the node."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import msgspec
from prometheus_client.metrics import Histogram

from podwright.aio.rate import RateLimit
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.images import access, credentials
from podwright.images.credentials import Login
from podwright.images.diagnosis import pull_remedy
from podwright.images.progress import Downloads
from podwright.images.records import PullRecords
from podwright.model.errors import BlockedError, UnavailableError, describe
from podwright.model.image_names import full_image_name, parse_image_name, repository_of
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, Objects
from podwright.model.reasons import Reason
from podwright.model.times import format_duration
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb

Lookup = Callable[[str, Pod, Objects, Callable[[str], None]], Awaitable[list[Login]]]

_NOT_PROVED = (
    "The image is on this node, but imagePullCredentialsVerificationPolicy lets only those pods use it "
    "whose credentials have pulled it."
)
_ANONYMOUS: list[pb.AuthConfig | None] = [None]
_SLOW_PULL = "If the image is not large, check the registry and this node's way to it."
_PULL_SECONDS = Histogram(
    "kubelet_image_pull_duration_seconds",
    "How long successful pulls took.",
    buckets=(1, 5, 10, 20, 30, 60, 120, 180, 240, 300, 360, 480, 600, 900, 1200, 1800, 2700, 3600),
)


class Say(Protocol):
    def __call__(self, doing: str, remedy: str, /, *, detail: str = "") -> None:
        """What is being waited for, what an operator can do about it, and how far it has come."""


class _Pull(msgspec.Struct):
    """One pull that several containers wait for. Neither result is set if its leader was interrupted."""

    over: asyncio.Event = msgspec.field(default_factory=asyncio.Event)
    succeeded: bool = False
    image: pb.Image | None = None  # None after a success too, if it was removed at once.
    login: int = 0  # The index of the one that the registry took.
    error: RpcError | None = None
    took_s: float = 0
    waiters: list[Callable[[str], None]] = msgspec.field(default_factory=list)  # Each is told the progress.

    @contextlib.contextmanager
    def awaited(self, say: Say, doing: str) -> Iterator[None]:
        def tell(detail: str) -> None:
            say(doing, _SLOW_PULL, detail=detail)

        say(doing, _SLOW_PULL)
        self.waiters.append(tell)
        try:
            yield
        finally:
            self.waiters.remove(tell)


class Images:
    def __init__(
        self, settings: Settings, service: Channel, objects: Objects, events: Events, providers: Lookup | None = None
    ) -> None:
        self.records = PullRecords(settings.root_dir)
        self._settings = settings
        self._service = service
        self._objects = objects
        self._events = events
        self._providers = providers
        self._config_dirs = [settings.root_dir, Path.home() / ".docker", Path("/.docker")]
        self._rate = RateLimit(settings.registry_pull_qps, settings.registry_burst)
        most = 1 if settings.serialize_image_pulls else settings.max_parallel_image_pulls
        self._turns = asyncio.Semaphore(most) if most else None
        self._pulls: dict[tuple[str, str, tuple[str, ...]], _Pull] = {}
        self._pulling: list[str] = []
        self._leases: Counter[str] = Counter()
        self._downloads = Downloads(service)

    def leased(self) -> set[str]:
        """Full names and IDs of the images that a container is about to be made from."""
        return set(self._leases)

    @contextlib.asynccontextmanager
    async def provide(
        self, pod: Pod, container: Container, sandbox: pb.PodSandboxConfig, handler: str, say: Say
    ) -> AsyncIterator[pb.Image]:
        """Have the image present as the pull policy asks, and keep it from collection while the block runs."""
        try:
            name = parse_image_name(container.image)
        except ValueError as error:
            message = (
                f'Failed to apply default image tag "{container.image}": '
                f'couldn\'t parse image name "{container.image}": {error}'
            )
            self._events.pod(pod, "Warning", Reason.INSPECT_FAILED, message, container)
            raise BlockedError(Reason.INVALID_IMAGE_NAME, message, "Correct the image's name.") from None
        tagged = (
            container.image if repository_of(container.image) != container.image else f"{container.image}:{name.tag}"
        )
        spec = pb.ImageSpec(
            image=tagged, user_specified_image=container.image, annotations=pod.annotations, runtime_handler=handler
        )
        held = Counter([full_image_name(container.image)])
        self._leases += held
        try:
            try:
                image = await self._obtain(pod, container, spec, sandbox, say)
            except OSError as error:
                message = (
                    f'Failed to record image pull intent for container image "{container.image}": {describe(error)}'
                )
                self._events.pod(pod, "Warning", Reason.FAILED, message, container)
                raise BlockedError(Reason.ERR_IMAGE_PULL, message, "Check the node's disk.") from None
            held[image.id] += 1
            self._leases[image.id] += 1
            yield image
        finally:
            self._leases -= held

    async def _obtain(
        self, pod: Pod, container: Container, spec: pb.ImageSpec, sandbox: pb.PodSandboxConfig, say: Say
    ) -> pb.Image:
        def tell(reason: Reason, message: str, *, warning: bool = False) -> None:
            self._events.pod(pod, "Warning" if warning else "Normal", reason, message, container)

        policy, quoted = container.raw.get("imagePullPolicy"), f'"{container.image}"'
        hints: list[str] = []  # For `explain` alone: a pod's owner must not learn that another's image is here.
        secret_problems: list[str] = []
        logins = None
        if policy != "Always" and (image := await self._inspect(spec)):
            if not await self._is_open(container.image, image):
                logins = await self._logins(pod, container, hints.append, secret_problems)
            if logins is None or await self._is_proved(container.image, image, logins):
                message = f"Container image {quoted} already present on machine and can be accessed by the pod"
                tell(Reason.PULLED, message)
                return image
            hints.insert(0, _NOT_PROVED)
        if policy == "Never":
            message = f"Container image {quoted} is not present with pull policy of Never"
            tell(Reason.ERR_IMAGE_NEVER_PULL, message, warning=True)
            hints.append(
                f"{'Name their pull secret' if hints else 'Load the image on this node'}, or change imagePullPolicy."
            )
            raise BlockedError(Reason.ERR_IMAGE_NEVER_PULL, message, " ".join(hints))

        if logins is None:
            logins = await self._logins(pod, container, hints.append, secret_problems)
        tell(Reason.PULLING, f"Pulling image {quoted}")
        loop = asyncio.get_running_loop()
        began = loop.time()
        pull = await self._shared_pull(spec, logins, sandbox, say)
        if isinstance(pull.error, UnavailableError):
            raise pull.error
        if (image := pull.image) is None:
            cause = pull.error.message if pull.error else "it was removed as soon as it was pulled"
            tell(Reason.FAILED, f"Failed to pull image {quoted}: {cause}", warning=True)
            present = policy == "Always" and await self._inspect(spec) is not None
            hints.append(pull_remedy(container, cause, logins, secret_problems, present=present))
            raise BlockedError(Reason.ERR_IMAGE_PULL, cause, " ".join(hints))
        await self._record(pull, spec, logins)  # A pull that another pod led has recorded only that pod's Secret.
        took, waited = format_duration(pull.took_s), format_duration(loop.time() - began)
        timing = f"in {took} ({waited} including waiting)"
        tell(Reason.PULLED, f"Successfully pulled image {quoted} {timing}. Image size: {image.size} bytes.")
        return image

    async def _is_open(self, name: str, image: pb.Image) -> bool:
        """Whether every pod may use this image of the node's under that name."""
        await self.records.load()
        exempt = access.is_exempt(self._settings, name, pulled=self.records.was_pulled(image))
        return exempt or access.recorded(self.records.get(image.id), name).node_pods_accessible

    async def _is_proved(self, name: str, image: pb.Image, logins: Sequence[Login]) -> bool:
        recorded = access.recorded(self.records.get(image.id), name)
        login = access.known_login(recorded, logins)
        if login and len(recorded.kubernetes_secrets) < access.MOST_SECRETS:
            await self.records.add(image.id, name, access.proved_by(login))  # So that it holds after a rotation.
        return login is not None

    async def _record(self, pull: _Pull, spec: pb.ImageSpec, logins: Sequence[Login]) -> bool:
        proved = access.proved_by(logins[pull.login] if logins else None)
        return pull.image is None or await self.records.add(pull.image.id, spec.user_specified_image, proved)

    async def _inspect(self, spec: pb.ImageSpec) -> pb.Image | None:
        try:
            reply = await self._service.call(methods.IMAGE_STATUS, pb.ImageStatusRequest(image=spec))
        except UnavailableError:
            raise
        except RpcError as error:
            message = f'Failed to inspect image "{spec.image}": {error}'
            raise BlockedError(Reason.IMAGE_INSPECT_ERROR, message, "Read the runtime's log.") from None
        return reply.image if reply.HasField("image") else None

    async def _logins(
        self, pod: Pod, container: Container, complain: Callable[[str], None], secret_problems: list[str]
    ) -> list[Login]:
        """Adds a sentence to `secret_problems` for each of the pod's pull secrets that gives no login."""
        logins, unusable = [], []
        for name in filter(None, (each.get("name") for each in pod.spec.get("imagePullSecrets") or ())):
            try:
                if (secret := await self._objects.get("Secret", pod.namespace, name)) is None:
                    unusable.append(name)
                    secret_problems.append(
                        f'Pull secret "{name}" does not exist in namespace {pod.namespace}; create it.'
                    )
                elif found := credentials.from_secret(secret, container.image):
                    logins += found
                else:
                    secret_problems.append(f'Pull secret "{name}" has no login for this registry; correct its server.')
            except (UnavailableError, ValueError) as error:
                unusable.append(f"{name}: {error}")
                secret_problems.append(f'Pull secret "{name}" cannot be used: {error}.')
        if unusable:
            message = (
                f"Unable to retrieve some image pull secrets ({', '.join(unusable)}); "
                "attempting to pull the image may not succeed."
            )
            self._events.pod(pod, "Warning", Reason.FAILED_TO_RETRIEVE_IMAGE_PULL_SECRET, message)
        logins += await in_thread(credentials.from_node, self._config_dirs, container.image)
        return logins + (
            await self._providers(container.image, pod, self._objects, complain) if self._providers else []
        )

    async def _shared_pull(
        self, spec: pb.ImageSpec, logins: Sequence[Login], sandbox: pb.PodSandboxConfig, say: Say
    ) -> _Pull:
        # Only those with the same credentials share: a pull proves its asker's right to the image.
        key = (full_image_name(spec.image), spec.runtime_handler, tuple(each.digest for each in logins))
        while pull := self._pulls.get(key):
            with pull.awaited(say, f'pulling image "{spec.image}", together with another container'):
                await pull.over.wait()
            if pull.error or pull.succeeded:
                return pull
        pull = self._pulls[key] = _Pull()
        try:
            if self._turns and self._turns.locked():
                say(
                    f'waiting to pull image "{spec.image}" behind the pull of {", ".join(self._pulling) or "another"}',
                    "Set serializeImagePulls: false, or raise maxParallelImagePulls.",
                )
            async with self._turns or contextlib.nullcontext():
                await self._rate.wait()
                with pull.awaited(say, f'pulling image "{spec.image}"'):
                    await self._lead(pull, spec, logins, sandbox)
            return pull
        finally:
            del self._pulls[key]
            pull.over.set()

    async def _follow(self, pull: _Pull) -> None:
        alone = True

        def tell(progress: str) -> None:
            nonlocal alone
            alone = alone and len(self._pulling) == 1
            for waiter in pull.waiters:
                waiter(progress if alone else f"{progress} (this node's pulls together)")

        await self._downloads.follow(tell)

    async def _lead(
        self, pull: _Pull, spec: pb.ImageSpec, logins: Sequence[Login], sandbox: pb.PodSandboxConfig
    ) -> None:
        present = await self._inspect(spec)
        name = spec.user_specified_image
        must_last = access.needs_record(self._settings, name, logins)
        async with self.records.intent(name, present.id if present else "", must_last=must_last) as outcome:
            async with asyncio.TaskGroup() as group:
                following = group.create_task(self._follow(pull))
                image_ref = await self._try_logins(pull, spec, logins, sandbox)
                following.cancel()
            if image_ref is not None:
                pull.image = await self._inspect(pb.ImageSpec(image=image_ref))
                outcome.known = await self._record(pull, spec, logins)
                pull.succeeded = True
            else:
                outcome.known = not isinstance(pull.error, UnavailableError)

    async def _try_logins(
        self, pull: _Pull, spec: pb.ImageSpec, logins: Sequence[Login], sandbox: pb.PodSandboxConfig
    ) -> str | None:
        """The runtime's reference to the image, or None with `pull.error` set."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        self._pulling.append(spec.image)
        failure = None
        try:
            for index, auth in enumerate([each.auth for each in logins] or _ANONYMOUS):
                request = pb.PullImageRequest(image=spec, auth=auth, sandbox_config=sandbox)
                try:
                    reply = await self._service.call(methods.PULL_IMAGE, request, timeout_s=None)
                except RpcError as error:
                    failure = error if isinstance(error, UnavailableError) else failure or error
                else:
                    pull.login, pull.took_s = index, loop.time() - began
                    _PULL_SECONDS.observe(pull.took_s)
                    return reply.image_ref
            pull.error = failure
            return None
        finally:
            self._pulling.remove(spec.image)
