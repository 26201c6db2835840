"""Sandbox and container configurations, less what volumes and resources add.

The labels, annotations and log paths are a wire format: another kubelet must be able to adopt these pods.
"""

from collections.abc import Mapping
from typing import Final

from podwright.config.settings import Settings
from podwright.model import labels
from podwright.model.command_line import bounded
from podwright.model.go_json import write_json
from podwright.model.hashing import container_hash
from podwright.model.layout import Layout
from podwright.model.pod import Container, Kind, Pod
from podwright.policy.expand import expand
from podwright.policy.names import Resolver, kernel_hostname
from podwright.policy.sysctls import sandbox_sysctls
from podwright.runtime.security import sandbox_security
from podwright.wire import cri_pb2 as pb

_PORT_FIELDS: Final = ("name", "hostPort", "containerPort", "protocol", "hostIP")


def sandbox_config(
    pod: Pod, number: int, resolver: Resolver, layout: Layout, settings: Settings
) -> pb.PodSandboxConfig:
    return pb.PodSandboxConfig(
        metadata=pb.PodSandboxMetadata(name=pod.name, namespace=pod.namespace, uid=pod.uid, attempt=number),
        hostname="" if pod.host_network else kernel_hostname(pod, settings.cluster_domain),
        log_directory=str(layout.log_dir(pod)),
        dns_config=pb.DNSConfig(servers=resolver.servers, searches=resolver.searches, options=resolver.options),
        port_mappings=_port_mappings(pod),
        labels=pod.labels | _pod_labels(pod),
        annotations=pod.annotations,
        linux=pb.LinuxPodSandboxConfig(
            security_context=sandbox_security(pod),
            sysctls=sandbox_sysctls(pod, settings.default_pod_sysctls),
        ),
    )


def container_config(
    pod: Pod, container: Container, number: int, image_id: str, env: Mapping[str, str]
) -> pb.ContainerConfig:
    raw = container.raw
    config = pb.ContainerConfig(
        metadata=pb.ContainerMetadata(name=container.name, attempt=number),
        image=pb.ImageSpec(image=image_id, user_specified_image=container.image),
        command=map(_text, bounded(expand(word, env) for word in raw.get("command") or ())),
        args=map(_text, bounded(expand(word, env) for word in raw.get("args") or ())),
        working_dir=raw.get("workingDir", ""),
        envs=[pb.KeyValue(key=name, value=_text(value).encode()) for name, value in env.items()],
        labels=_pod_labels(pod) | {labels.CONTAINER_NAME: container.name},
        annotations=_container_annotations(pod, container, number),
        log_path=f"{container.name}/{number}.log",
        stdin=raw.get("stdin", False),
        stdin_once=raw.get("stdinOnce", False),
        tty=raw.get("tty", False),
    )
    if signal := container.lifecycle.get("stopSignal"):
        config.stop_signal = getattr(pb, signal.replace("+", "PLUS").replace("-", "MINUS"))
    return config


def _text(value: str) -> str:
    """A Secret may hold any bytes, and runtimes take only UTF-8."""
    return value if value.isascii() else value.encode(errors="surrogateescape").decode(errors="replace")


def _pod_labels(pod: Pod) -> dict[str, str]:
    return {labels.POD_NAME: pod.name, labels.POD_NAMESPACE: pod.namespace, labels.POD_UID: pod.uid}


def _container_annotations(pod: Pod, container: Container, number: int) -> dict[str, str]:
    raw = container.raw
    annotations = {
        labels.HASH: container_hash(raw),
        labels.RESTART_COUNT: str(number),
        labels.MESSAGE_PATH: raw.get("terminationMessagePath", ""),
        labels.MESSAGE_POLICY: raw.get("terminationMessagePolicy", ""),
    }
    if (grace_s := pod.spec.get("terminationGracePeriodSeconds")) is not None:
        annotations[labels.TERMINATION_GRACE] = str(grace_s)
    if hook := container.lifecycle.get("preStop"):
        annotations[labels.PRE_STOP] = write_json(hook)
    if ports := raw.get("ports"):
        annotations[labels.PORTS] = write_json(
            [{key: port[key] for key in _PORT_FIELDS if port.get(key)} for port in ports]
        )
    return annotations


def _port_mappings(pod: Pod) -> list[pb.PortMapping]:
    ports = (
        (port.get("protocol") or "TCP", port["containerPort"], port.get("hostPort", 0), port.get("hostIP", ""))
        for container in pod.containers + pod.init_containers
        for port in container.raw.get("ports") or ()
        if container.kind is Kind.APP or (container.kind is Kind.SIDECAR and port.get("hostPort"))
    )
    return [
        pb.PortMapping(protocol=protocol, container_port=inside, host_port=outside, host_ip=address)
        for protocol, inside, outside, address in dict.fromkeys(ports)
    ]
