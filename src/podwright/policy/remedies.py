"""What an operator can do about a failure.

Runtimes and probes give their causes only as text, so the tables here match on that. A text that they do not know
gets a general remedy, and nothing but advice depends on a match.
"""

import re

from podwright.model.objects import dig
from podwright.model.observed import Attempt
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason

_Table = tuple[tuple[str, str], ...]  # A pattern and its remedy. The first that matches counts.

_WRAPPING = re.compile(
    r"(?:rpc error: code = \w+ desc = |Error response from daemon: |OCI runtime \w+ failed: |\w+\.go:\d+: "
    r"|failed to (?:create|start) (?:containerd|shim) task(?: \"\w+\")?: |failed to create task for container: "
    r"|runc create failed: |unable to start container process: |starting container process caused: "
    r"|error during container init: )+"
)
_STARTS: _Table = (
    ("OOM-killed|memory limit too low", "Raise the container's memory limit: it is too low for it to start."),
    (
        "chdir to cwd|mkdir .* not a directory",
        "Correct workingDir: it must be a directory that the container's user may enter.",
    ),
    (
        "mounting .*not a directory",
        "A file is mounted on a directory, or the reverse. Correct mountPath, subPath or the hostPath.",
    ),
    (
        "mounting .*read-only file system",
        "The mount point cannot be made inside a read-only volume. Mount it elsewhere.",
    ),
    (
        "executable file.* not found|exec: .*no such file",
        "The image has no such program. Correct `command`, with each word as an item of its own, or the image.",
    ),
    (
        "exec: .*(permission denied|is a directory)",
        "The command is not an executable file for this user. Correct it, or its mode in the image or volume.",
    ),
    ("seccomp", "Correct the seccomp profile, which does not let the container start."),
    ("", "Check its command, working directory and mounts."),
)
_EXIT_CODES = {
    0: "It succeeded, and its restartPolicy starts it again. Keep its program in the foreground, or use OnFailure.",
    126: "A shell gives this code for a command that is not executable.",
    127: "A shell gives this code for a command that is not in the image, and the loader for a missing library.",
    134: "It was ended by SIGABRT, so the program gave up by itself.",
    137: "It was ended by SIGKILL, which podwright did not send. Look for the sender, and in `dmesg` for an OOM kill.",
    139: "It was ended by SIGSEGV, so the program crashed.",
    143: "It was ended by SIGTERM, which podwright did not send.",
}
_LOGS: _Table = (
    (r"^exec .*: exec format error$", "The program is for another architecture, or is a script with no #! line."),
    (
        r"^exec .*: no such file or directory$",
        "The image lacks the program's loader or the script's interpreter, or the script was saved with CRLF.",
    ),
)
_PROBES: _Table = (
    ("statuscode: 404", "The container serves no such path. Correct the probe's httpGet.path."),
    ("statuscode: 40[13]", "The path needs a login. Probe one that does not, or add httpHeaders."),
    ("statuscode: 5|service unhealthy", "The container itself says that it is unwell. Read its log."),
    ("HTTP response to HTTPS|tls:|TLS|SSL", "The probe's scheme does not suit the port. Correct httpGet.scheme."),
    (
        "connection refused",
        "Nothing listens there. Correct the probe's port, listen on 0.0.0.0, or allow more time for the start.",
    ),
    (
        "timed out|timeout|deadline exceeded",
        "It answers too slowly. Raise the probe's timeoutSeconds, or the container's CPU limit.",
    ),
    ("executable file.* not found|exec: .*no such file", "The image has no such program. Correct the probe's command."),
    ("", "Check that the probe's port, path or command is right, and read the container's log."),
)
_EVICTIONS: _Table = (
    ("^Usage of EmptyDir", "The pod passed its own limit. Raise the volume's sizeLimit, or write less there."),
    (
        "ephemeral (local )?storage (usage|limit)",
        "The pod passed its own limit. Raise limits.ephemeral-storage, or write less to its files and logs.",
    ),
    ("^The node had condition", "Relieve that pressure on the node."),
    ("", "Free the resource on the node, or raise the pod's requests."),
)
_ENDINGS: dict[str, str] = {
    Reason.NODE_PORTS: "Choose another hostPort, or remove the pod that holds it.",
    Reason.NODE_AFFINITY: "Label the node, or change the pod's selector.",
    Reason.TAINT_TOLERATION: "Add a toleration, or remove the taint.",
    Reason.SYSCTL_FORBIDDEN: "Remove the sysctl, or list it in the node's allowedUnsafeSysctls.",
    Reason.DEADLINE_EXCEEDED: "Raise activeDeadlineSeconds.",
    Reason.POD_OS_NOT_SUPPORTED: "Correct spec.os, or choose a node with that system.",
    Reason.APP_ARMOR: "Remove the pod's AppArmor profile, or boot the node with AppArmor.",
    Reason.TOPOLOGY_AFFINITY_ERROR: "Ask for less, or free a NUMA node: `podwright resources` shows who holds what.",
    Reason.UNEXPECTED_ADMISSION_ERROR: "Check the node's device plugins and its CPU, memory and topology policies.",
}
_STEPS: _Table = (
    (
        "[Dd]evice or resource busy|target is busy",
        "A process on the node still uses that mount. `fuser -vm PATH` names it; end it, and the clean-up goes on.",
    ),
    ("[Nn]o space left on device", "Free space or inodes on that filesystem."),
    ("sysctl|/proc/sys/", "The kernel refuses that sysctl. Correct its name or value in the pod's securityContext."),
    ("no runtime for", "Add that handler to the runtime's configuration, or choose another RuntimeClass."),
    ("no command specified", "The image has no default command. Give the container one."),
    (
        "cannot load seccomp profile",
        "Put the profile under the root directory's seccomp/ on this node, or correct localhostProfile.",
    ),
    ("no users found|unable to find user", "The image's user is not in its /etc/passwd. Set runAsUser to a number."),
)


def root_cause(message: str) -> str:
    """A runtime's message without the layers that it came through, which would push the cause out of sight."""
    wrapping = _WRAPPING.match(message)
    return message[wrapping.end() :].removesuffix(": unknown") if wrapping else message


def for_step(reason: str, message: str, given: str) -> str:
    """For a failed step. `given` is the step's own remedy, which a known cause replaces."""
    if reason == Reason.RUN_CONTAINER_ERROR:
        return _first(_STARTS, message)
    known = "" if reason == Reason.ERR_IMAGE_PULL else _first(_STEPS, message)
    return known or given or "Correct what the cause names. The agent's log may say more."


def for_exit(run: Attempt) -> str:
    if run.reason == Reason.OOM_KILLED:
        return "Raise the memory limit, or make the container use less."
    if run.reason == Reason.START_ERROR:
        return f"It never ran, so it has no log. {_first(_STARTS, run.message)}"
    read = "Read its last log with `podwright logs`, and correct the cause." if run.exit_code else ""
    return f"{_EXIT_CODES.get(run.exit_code, '')} {read}".strip()


def for_log(last_line: str) -> str:
    """For a run that the kernel refused to execute, of which only its log tells. "" for any other."""
    return _first(_LOGS, last_line)


def for_probe(complaint: str) -> str:
    return _first(_PROBES, complaint)


def for_ending(reason: str, message: str) -> str:
    """For a pod that was rejected, or stopped for good."""
    if reason.startswith("OutOf") and "/" in reason:
        remedy = "Check that the resource's device plugin runs on this node, and has a device free."
    elif reason.startswith("OutOf"):
        remedy = "Lower the pod's requests, or free room on the node."
    else:
        remedy = _first(_EVICTIONS, message) if reason == Reason.EVICTED else _ENDINGS.get(reason, "Correct the cause.")
    return f"{remedy} Then create this pod again."


def memory_limit_of(pod: Pod, container: Container) -> str:
    """The limit that an OOM kill of the container ran into, as a clause."""
    if limit := dig(container.raw, "resources", "limits", "memory"):
        return f"its memory limit is {limit}"
    if limit := dig(pod.spec, "resources", "limits", "memory"):
        return f"its pod's memory limit is {limit}"
    return "it has no memory limit, so the node itself ran out"


def _first(table: _Table, text: str) -> str:
    return next((remedy for pattern, remedy in table if re.search(pattern, text[:2000])), "")
