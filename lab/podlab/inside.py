"""The first process of the confined host: bring up what was asked for, then become COMMAND.

Nothing here tears down. When COMMAND ends, the host's PID namespace ends, and every process in it.
"""

import os
import signal
import time
from pathlib import Path
from typing import NoReturn

from podlab import agent, agent_config, cluster, environment, guest, layout, options, pki, runtime, second_guest
from podlab.errors import LabError
from podlab.services import await_ready


def main(arguments: list[str]) -> NoReturn:
    chosen = options.parse(arguments)
    started = time.monotonic()

    def reached(step: str) -> None:
        with layout.log_of("lab").open("a") as log:
            print(f"{time.monotonic() - started:6.1f} s  {step}", file=log)

    # lab/confine starts us in the background, where a shell ignores these; children would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    environment.enter(chosen)
    _issue_certificates()
    if chosen.cluster:
        layout.write(layout.ADMIN_KUBECONFIG, pki.kubeconfig("admin"))
        cluster.launch()
    if chosen.guest:
        image, saved = Path(os.environ["LAB_GUEST_IMAGE"]), Path(os.environ["LAB_GUEST_SAVED"])
        if chosen.second_guest:
            second_guest.resume(image, saved)
        guest.resume(image, saved, environment.variables(chosen))
    else:
        runtime.set_up_confined()
    reached("the runtime holds its images")
    agent_config.write(agent_config.read_overrides(chosen.config), cluster=chosen.cluster, guest=chosen.guest)
    if chosen.cluster:
        layout.write(layout.AGENT_KUBECONFIG, pki.kubeconfig("node"))
        cluster.finish()
        reached("the API server is ready")
    if chosen.agent != "none":
        agent.start(chosen.agent)
        reached("the agent is healthy")
    if chosen.cluster:
        cluster.await_controllers()
        if chosen.agent != "none":
            await_ready(agent.service(), cluster.node_is_ready)
    reached("COMMAND starts")
    _become(chosen.command)


def save_guest(arguments: list[str]) -> int:
    """What a confined host does instead of `main`, once, to make the state that guests resume."""
    environment.enter(options.parse(arguments))
    guest.boot_and_save(*(Path(os.environ[f"LAB_GUEST_{name}"]) for name in ("IMAGE", "DISK", "SAVED")))
    return 0


def _issue_certificates() -> None:
    authority = pki.Authority()
    authority.issue_client("admin", "lab-admin", "system:masters")
    authority.issue_client("node", f"system:node:{layout.NODE}", "system:nodes")
    authority.issue_client("apiserver-kubelet-client", "kube-apiserver", "lab:apiservers")
    hosts = ["localhost", "kubernetes", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
    authority.issue_server("apiserver", hosts, ["127.0.0.1", layout.HOST_IP, layout.API_SERVICE_IP])
    pki.new_key("service-account")


def _become(command: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would keep that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise LabError(f"cannot run {command[0]}: {error.strerror}") from error
