"""The effects that bring a pod up."""

import asyncio
import contextlib
from pathlib import Path

from prometheus_client.metrics import Counter

from podwright.aio import clock
from podwright.aio.places import Places
from podwright.aio.threads import in_thread
from podwright.aio.together import both
from podwright.cri import methods
from podwright.model import actions as do
from podwright.model.errors import BlockedError, PodwrightError, UnavailableError, describe
from podwright.model.observed import Attempt, State
from podwright.model.pod import Container, Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stop
from podwright.pods.context import Context
from podwright.pods.endings import container_type
from podwright.pods.hooks import PostStartHooks
from podwright.pods.image_volumes import fill_image_mounts, mounted_images
from podwright.pods.jobs import Job
from podwright.pods.record import write_ports
from podwright.pods.slot import Slot
from podwright.pods.stopping import remove_attempt
from podwright.policy import resize
from podwright.policy.env import Surroundings, container_env, env_references, reads_files
from podwright.policy.ledger import host_ports
from podwright.policy.names import hosts_file, pod_resolver
from podwright.policy.progress import usable_sandbox
from podwright.policy.status import pod_ips
from podwright.rpc.calls import RpcError
from podwright.runtime import files, requests
from podwright.runtime.observe import ChangedContainer, NewSandbox
from podwright.runtime.security import container_security
from podwright.runtime.user_namespaces import map_ids, wants_user_namespace
from podwright.volumes.env_files import read_env_files
from podwright.wire import cri_pb2 as pb

_SANDBOXES = Counter("kubelet_started_pods", "Sandboxes that the node has tried to start.")
_CONTAINERS = Counter("kubelet_started_containers", "Containers that the node has tried to start.", ["container_type"])
_OWN_USERS = Counter("kubelet_started_user_namespaced_pods", "Sandboxes tried for pods with hostUsers: false.")
_OWN_USERS_FAILED = Counter("kubelet_started_user_namespaced_pods_errors", "Those of them whose start failed.")
_NODE_HOSTS = Path("/etc/hosts")
SANDBOXES_PER_CPU = 3
SLOW_SANDBOX_S = 1.0  # One that takes longer is probably waiting for its network, and uses no CPU.


def sandbox_places(cpus: int) -> Places:
    """Sandboxes that are all made at once share the CPUs, and all finish late. A few at a time finish sooner."""
    return Places(SANDBOXES_PER_CPU * cpus, SLOW_SANDBOX_S)


def _sandbox_failure(error: Exception) -> BlockedError:
    if isinstance(error, BlockedError):
        remedy = error.remedy
    elif isinstance(error, RpcError):
        remedy = "Check the runtime, its sandbox image and the CNI configuration."
    else:
        remedy = "Check the API server, the node's disk, and the file that resolvConf names."
    return BlockedError(Reason.FAILED_CREATE_POD_SANDBOX, f"Failed to create pod sandbox: {describe(error)}", remedy)


class Starting:
    def __init__(self, context: Context, slot: Slot, hooks: PostStartHooks) -> None:
        self._context, self._slot, self._hooks = context, slot, hooks
        self._refresh: asyncio.TimerHandle | None = None
        self._sandbox: tuple[pb.PodSandboxConfig, str] | None = None
        self._untried_in_user_namespace: set[str] = set()  # Containers whose failure would still be the start's.

    def close(self) -> None:
        if self._refresh:
            self._refresh.cancel()

    async def prepare(self, job: Job) -> None:
        context, slot = self._context, self._slot

        async def volumes_first() -> float | None:
            try:
                return await context.volumes.set_up(slot.pod, job.say, slot.inbox.object_changed)
            except BlockedError as error:
                if error.reason is Reason.VOLUME_ATTACHMENT_LIMIT_EXCEEDED:  # So that its controller tries elsewhere.
                    slot.own_stop = slot.stop or Stop(error.reason, f"Pod was rejected: {error.message}")
                raise
            finally:
                job.say("setting up its cgroup and devices", "Check the device plugins, and systemd's journal.")

        running = {each.name for each in slot.observed.attempts if each.state is State.RUNNING}
        lasting = {each.name for each in slot.pod.all_containers if each.kind is not Kind.INIT}
        if context.taken_over and lasting <= running and usable_sandbox(slot.pod, slot.observed):
            await context.taken_over.wait()  # Statuses go first. Only a container that exits now is held up.
        if any(isinstance(action, do.Prepare) for action in slot.work.done):
            again_at = await context.volumes.set_up(slot.pod, job.say, slot.inbox.object_changed)
        else:
            _, again_at = await both(context.resources.set_up(slot.sized_as), volumes_first())
        self.close()
        if again_at is not None:
            self._refresh = asyncio.get_running_loop().call_later(max(again_at - clock.now(), 1), slot.inbox.refresh)

    async def run_sandbox(self, job: Job, action: do.RunSandbox) -> None:
        context, pod = self._context, self._slot.pod
        if action.number and do.RunSandbox(action.number) not in self._slot.work.failures:
            context.events.pod(
                pod, "Normal", Reason.SANDBOX_CHANGED, "Pod sandbox changed, it will be killed and re-created."
            )
        self._sandbox = None
        if action.number:  # Whatever took the last sandbox may have taken the cgroup.
            await context.resources.set_up(self._slot.sized_as)
        _OWN_USERS.inc(wants_user_namespace(pod))
        try:
            config, handler = await self._sandbox_config(action.number)
            job.say("waiting for the sandboxes of pods that came before it", "Wait: the node makes a few at a time.")
            async with contextlib.nullcontext() if pod.critical else context.sandbox_places.take():
                doing = "waiting for the runtime to create the sandbox and its network"
                job.say(doing, "Check the CNI plugins and their logs.")
                _SANDBOXES.inc()
                request = pb.RunPodSandboxRequest(config=config, runtime_handler=handler)
                with job.uninterrupted():
                    timeout_s = 2 * context.settings.runtime_request_timeout_s
                    reply = await context.runtime.call(methods.RUN_POD_SANDBOX, request, timeout_s=timeout_s)
        except (PodwrightError, OSError) as error:
            _OWN_USERS_FAILED.inc(wants_user_namespace(pod))
            raise _sandbox_failure(error) from None
        job.touched = NewSandbox(reply.pod_sandbox_id)
        if wants_user_namespace(pod):
            self._untried_in_user_namespace = {each.name for each in pod.init_containers + pod.containers}

    async def _sandbox_config(self, number: int) -> tuple[pb.PodSandboxConfig, str]:
        """The sandbox's configuration and runtime handler, which each container's creation repeats."""
        if self._sandbox:
            return self._sandbox
        context, pod, settings = self._context, self._slot.pod, self._context.settings

        def read_and_make() -> str | None:
            files.make_log_dir(context.layout.log_dir(pod))
            write_ports(context.layout, pod.uid, list(host_ports(pod)))
            return settings.resolv_conf.read_text(errors="replace") if settings.resolv_conf else None

        resolv_conf = await in_thread(read_and_make)
        resolver = pod_resolver(pod, resolv_conf, settings.cluster_dns, settings.cluster_domain, context.facts.ips)
        for reason, message in resolver.warnings:
            context.events.pod(pod, "Warning", reason, message)
        config = requests.sandbox_config(pod, number, resolver, context.layout, settings)
        context.resources.fill_sandbox(pod, config)
        handler = ""
        if name := pod.spec.get("runtimeClassName"):
            found = await context.objects.get("RuntimeClass", "", name)
            if found is None:
                message = f'runtimeclass.node.k8s.io "{name}" not found'
                raise BlockedError(
                    Reason.FAILED_CREATE_POD_SANDBOX, message, "Create the RuntimeClass, or name another."
                )
            handler = found["handler"]
        users = await context.user_namespaces.of(pod, handler)
        config.linux.security_context.namespace_options.userns_options.CopyFrom(users)
        self._sandbox = config, handler
        return self._sandbox

    async def launch(self, job: Job, action: do.Launch) -> None:
        try:
            await self._launch(job, action)
        except BlockedError:
            if action.name in self._untried_in_user_namespace:
                _OWN_USERS_FAILED.inc()
                self._untried_in_user_namespace.clear()
            raise
        self._untried_in_user_namespace.discard(action.name)

    async def _launch(self, job: Job, action: do.Launch) -> None:
        context, slot, pod = self._context, self._slot, self._slot.pod
        container = pod.container(action.name)
        assert container is not None
        attempt = next((each for each in slot.observed.attempts_of(action.name) if each.number == action.number), None)
        if attempt and attempt.start_aborted:
            await remove_attempt(context, pod, job, attempt)
            slot.inbox.reread()
            attempt = None
        container_id = attempt.id if attempt else await self._create(job, action, container)
        if attempt is None or attempt.state is State.CREATED:
            await self._start(job, action, container, container_id)
        if container_id in slot.work.awaiting_hook:
            slot.inbox.reread()  # So that its logs can be read, and its exit is seen, during the hook.
            await self._hooks.run(job, container, container_id)
        else:
            job.touched = ChangedContainer(container_id, action.name, action.sandbox_id, running=True)

    async def _start(self, job: Job, action: do.Launch, container: Container, container_id: str) -> None:
        context, pod = self._context, self._slot.pod
        self._slot.work.streaks[container_id] = action.streak
        if container.lifecycle.get("postStart"):
            await self._hooks.expect(container, container_id)
        log = context.layout.log_dir(pod) / action.name / f"{action.number}.log"
        await in_thread(files.link_log, context.layout, pod, action.name, container_id, log)
        job.say(f"waiting for the runtime to start container {action.name}", "Read the runtime's log.")
        _CONTAINERS.labels(container_type(container)).inc()
        try:
            with job.uninterrupted():
                await context.runtime.call(methods.START_CONTAINER, pb.StartContainerRequest(container_id=container_id))
                context.events.pod(pod, "Normal", Reason.STARTED, "Container started", container)
        except RpcError as error:
            remedy = "Check the container's command and mounts."
            raise BlockedError(Reason.RUN_CONTAINER_ERROR, error.message, remedy) from None

    async def _create(self, job: Job, action: do.Launch, container: Container) -> str:
        context, slot, pod = self._context, self._slot, self._slot.pod
        sandbox, handler = await self._sandbox_config(slot.observed.sandboxes[0].number)
        async with (
            context.images.provide(pod, container, sandbox, handler, job.say) as image,
            mounted_images(context.images, pod, container, sandbox, handler, job.say) as volume_images,
        ):
            job.say(f"preparing the environment, mounts and devices of container {action.name}")
            if resize.resized(pod, slot.pod):  # During the pull.
                pod = resize.with_resources_of(pod, slot.pod)
                container = pod.container(action.name) or container
            try:
                config = await self._container_config(pod, container, action.number, image)
            except (UnavailableError, OSError) as error:
                raise BlockedError(
                    Reason.CREATE_CONTAINER_CONFIG_ERROR, describe(error), "Check the API server, and the node's disk."
                ) from None
            fill_image_mounts(config, volume_images)
            map_ids(config, sandbox.linux.security_context.namespace_options.userns_options)
            request = pb.CreateContainerRequest(pod_sandbox_id=action.sandbox_id, config=config, sandbox_config=sandbox)
            job.say(f"waiting for the runtime to create container {action.name}", "Read the runtime's log.")
            try:
                with job.uninterrupted():
                    reply = await context.runtime.call(methods.CREATE_CONTAINER, request)
                    slot.work.sizes[reply.container_id] = resize.size_of(pod, container)
                    context.events.pod(pod, "Normal", Reason.CREATED, "Container created", container)
            except RpcError as error:
                raise BlockedError(
                    Reason.CREATE_CONTAINER_ERROR, error.message, "Correct what the runtime names."
                ) from None
        return reply.container_id

    async def _container_config(
        self, pod: Pod, container: Container, number: int, image: pb.Image
    ) -> pb.ContainerConfig:
        context, settings, facts = self._context, self._context.settings, self._context.facts
        security = container_security(
            pod, container, image, seccomp_root=settings.root_dir / "seccomp", seccomp_default=settings.seccomp_default
        )
        if name := container.raw.get("targetContainerName"):
            target = self._slot.observed.latest(name)
            if target is None:
                raise BlockedError(
                    Reason.CREATE_CONTAINER_CONFIG_ERROR,
                    f"unable to find target container {name}",
                    "Wait for it to start.",
                )
            security.namespace_options.pid, security.namespace_options.target_id = pb.TARGET, target.id

        ips = pod_ips(pod, self._slot.observed, facts.ips)
        objects = {
            (kind, name): await context.objects.get(kind, pod.namespace, name)
            for kind, name in sorted(env_references(container))
        }
        from_files = await in_thread(read_env_files, context.layout, pod, container) if reads_files(container) else {}
        around = Surroundings(
            objects, await context.objects.services(pod), ips, facts.ips, facts.allocatable, from_files
        )
        env = container_env(pod, container, around)
        config = requests.container_config(pod, container, number, image.id, env)
        config.linux.security_context.CopyFrom(security)
        await context.volumes.attach(pod, container, env, config)
        await in_thread(self._add_own_files, pod, container, ips, config)
        await context.resources.fill_container(pod, container, config)
        return config

    def _add_own_files(self, pod: Pod, container: Container, ips: list[str], config: pb.ContainerConfig) -> None:
        layout = self._context.layout
        relabel = Path("/sys/fs/selinux/enforce").exists()
        files.make_log_dir(layout.log_dir(pod) / container.name)
        if not any(mount.container_path == str(_NODE_HOSTS) for mount in config.mounts):
            node_hosts = _NODE_HOSTS.read_text(errors="replace") if pod.host_network else ""
            text = hosts_file(pod, ips, self._context.settings.cluster_domain, node_hosts)
            files.write_hosts(layout.etc_hosts(pod.uid), text)
            config.mounts.add(
                container_path=str(_NODE_HOSTS), host_path=str(layout.etc_hosts(pod.uid)), selinux_relabel=relabel
            )
        if path := container.raw.get("terminationMessagePath"):
            file = files.make_message_file(layout, pod, container)
            config.mounts.add(container_path=path, host_path=str(file), selinux_relabel=relabel)

    async def resize(self) -> None:
        slot, work, new = self._slot, self._slot.work, self._slot.pod
        assert work.sized_as is not None
        running = [
            each for each in resize.staying(new, slot.observed, work) if not resize.needs_restart(new, each, work)
        ]

        def updated(attempt: Attempt) -> None:
            if container := new.container(attempt.name):
                work.sizes[attempt.id] = resize.size_of(new, container)

        await self._context.resources.resize(work.sized_as, new, running, updated)
        self._sandbox = None
        work.sized_as = new if resize.resized(new, slot.pod) else None
        self._context.events.pod(new, "Normal", Reason.RESIZE_COMPLETED, resize.event_message("completed", new))
