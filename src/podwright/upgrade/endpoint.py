"""Reading where a node's files say its runtime is, and making all of them say the same."""

from podwright.config.knowledge import knowledge
from podwright.config.values import unix_endpoint
from podwright.upgrade.draft import Draft
from podwright.upgrade.edits import add_flag, rewrite_flag, set_field
from podwright.upgrade.findings import Findings
from podwright.upgrade.node import KubeletSetup, instance_config
from podwright.upgrade.root import UpgradeError
from podwright.upgrade.runtime_choice import LAST_WITH_DOCKERSHIM
from podwright.upgrade.sockets import DOCKER_SHIM, DOCKERSHIM, canonical
from podwright.upgrade.units import KUBELET_UNIT, LOCAL_UNITS, own_program, quote_word

SHIM_UNIT = "podwright-docker-shim.service"
_RUNTIME_FIELD = "containerRuntimeEndpoint"
_ENDPOINT_FIELDS = (_RUNTIME_FIELD, "imageServiceEndpoint")
_SHIM_FLAGS = (
    "docker-endpoint",
    "image-pull-progress-deadline",
    "pod-infra-container-image",
    "network-plugin-mtu",
    "cni-bin-dir",
    "cni-conf-dir",
    "cni-cache-dir",
)
_SHIM_UNIT_TEXT = """\
# Written by 'podwright upgrade apply'.
[Unit]
Description=CRI for Docker Engine (podwright)
After=docker.service
Wants=docker.service

[Service]
ExecStart={command}
Restart=always
RestartSec=2
"""
_SHIM_DROP_IN_TEXT = f"# Written by 'podwright upgrade apply'.\n[Unit]\nAfter={SHIM_UNIT}\nWants={SHIM_UNIT}\n"


def recorded_endpoint(draft: Draft, annotation: str) -> str:
    """Empty where nothing is recorded. What the kubelet itself is told comes before kubeadm's notes."""
    setup = KubeletSetup(draft)
    if setup.uses_dockershim:
        return f"unix:///var{DOCKERSHIM}"
    instance = instance_config(draft)
    noted = instance and instance.document.find(_RUNTIME_FIELD)
    given = setup.value(_RUNTIME_FIELD)
    return checked_endpoint(str(given or (noted and noted.value) or annotation), "The recorded CRI socket")


def checked_endpoint(text: str, what: str) -> str:
    try:
        return unix_endpoint(text)
    except ValueError as error:
        raise UpgradeError(f"{what}: {error}.") from None


def add_shim_service(draft: Draft, findings: Findings) -> None:
    """Dockershim's settings move with it, so this must see the flags before they are removed."""
    setup = KubeletSetup(draft)
    flags = [f"--{name}={text}" for name in _SHIM_FLAGS if (text := setup.flag_text(name))]
    plugin = setup.flag_text("network-plugin")  # With none, pods are on Docker's own bridge.
    flags.append(f"--network-plugin={plugin and 'cni'}")
    words = [own_program(), "docker-shim", f"--container-runtime-endpoint=unix://{DOCKER_SHIM}", *flags]
    path = f"{LOCAL_UNITS}/{SHIM_UNIT}"
    if draft.read(path) is None:
        text = _SHIM_UNIT_TEXT.format(command=" ".join(map(quote_word, words)))
        draft.write(path, text, "The kubelet has no dockershim from 1.24, so this service stands in for it.")
    drop_in = f"{LOCAL_UNITS}/{KUBELET_UNIT}.d/20-podwright-docker-shim.conf"
    draft.write(drop_in, _SHIM_DROP_IN_TEXT, "The shim starts whenever the kubelet does.")
    if plugin not in ("", "cni"):
        findings.warnings.append(f"The shim has no {plugin}. Install a CNI plugin for this node's pods.")


def set_endpoint(draft: Draft, endpoint: str, previous: str, minor: int) -> None:
    while _correct_one_endpoint(draft, endpoint, previous):
        pass
    setup = KubeletSetup(draft)
    reads_field = knowledge().fields[_RUNTIME_FIELD].exists_in(minor)
    if not (setup.value(_RUNTIME_FIELD) if reads_field else setup.flag("container-runtime-endpoint")):
        # As a flag, because 'kubeadm upgrade' replaces the configuration file.
        add_flag(draft, f"--container-runtime-endpoint={endpoint}", f"The node's runtime is at {endpoint}.")
    if minor <= LAST_WITH_DOCKERSHIM and not setup.flag("container-runtime"):
        add_flag(draft, "--container-runtime=remote", "Without this, a 1.23 kubelet uses Docker.")


def _correct_one_endpoint(draft: Draft, endpoint: str, previous: str) -> bool:
    def correction(field: str, text: str, place: str) -> tuple[str, str] | None:
        proper = checked_endpoint(text, place)
        # An image service of its own stays where it is.
        follows = field == _RUNTIME_FIELD or canonical(proper) == canonical(previous)
        if text and follows and canonical(proper) != canonical(endpoint):
            return endpoint, f"The node's runtime is at {endpoint}."
        return None if proper == text else (proper, "An endpoint begins with exactly one unix://.")

    setup = KubeletSetup(draft)
    for flag in setup.flags:
        entry = flag.entry
        if entry.field in _ENDPOINT_FIELDS and (fix := correction(entry.field, flag.text, flag.place)):
            rewrite_flag(draft, flag, f"{entry.label}={fix[0]}", fix[1])
            return True
        if entry.name == "container-runtime" and flag.text != "remote":
            rewrite_flag(draft, flag, f"{entry.label}=remote", "The runtime is reached through its CRI socket.")
            return True
    for file in filter(None, [*setup.config_files, instance_config(draft)]):
        for field in _ENDPOINT_FIELDS:
            node = file.document.find(field)
            if node and node.value and (fix := correction(field, str(node.value), f"{file.path}:{node.line}")):
                set_field(draft, file, field, *fix)
                return True
    return False
