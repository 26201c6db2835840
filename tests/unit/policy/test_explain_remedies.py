import pytest

from podwright.images.diagnosis import pull_remedy
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import Stage
from podwright.model.work import Intent, Work
from podwright.policy.explain import waits
from podwright.policy.remedies import for_step, root_cause
from support.fakes import make_pod


@pytest.mark.parametrize(
    "reason, words", [("Error", "podwright logs"), ("OOMKilled", "memory limit"), ("StartError", "has no log")]
)
def test_the_remedy_fits_the_way_that_a_container_ended(reason, words):
    run = Attempt("app0", "app", "s", State.EXITED, exit_code=128, reason=reason)
    intent = Intent(make_pod(restartPolicy="Never"), stage=Stage.STOPPED)
    (wait,) = waits(intent, Observed((Sandbox("s"),), (run,)), Work(), {"phase": "Failed"})
    assert words in wait.remedy


WRAPPED = {
    "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
    'error during container init: exec: "a": not found: unknown': 'exec: "a": not found',
    "Error response from daemon: OCI runtime create failed: container_linux.go:380: starting container process caused: "
    "chdir to cwd": "chdir to cwd",
    "manifest: unknown": "manifest: unknown",
}


@pytest.mark.parametrize("message, cause", WRAPPED.items())
def test_a_runtimes_message_begins_with_its_cause(message, cause):
    assert root_cause(message) == cause


PULLS = {  # Those that tests/cluster/test_breakages.py cannot bring about on loopback.
    "dial tcp: lookup registry.example on 10.0.0.2:53: no such host": "cannot resolve registry.example",
    "tls: failed to verify certificate: x509: certificate signed by unknown authority": "does not trust",
    "http: server gave HTTP response to HTTPS client": "has no TLS",
    "no match for platform in manifest: not found": "architecture",
    "unexpected status code: 429 Too Many Requests": "limits pulls",
    "write /var/lib/containerd/ingest: no space left on device": "podwright gc",
}


@pytest.mark.parametrize("cause, words", PULLS.items())
def test_the_remedy_fits_the_way_that_a_pull_failed(cause, words):
    container = make_pod(containers=[{"name": "app", "image": "registry.example/app:1"}]).containers[0]
    assert words in pull_remedy(container, cause, [], [], present=False)


def test_a_busy_mount_has_a_remedy():
    message = "UnmountVolume.TearDown failed: /var/lib/kubelet/pods/a/data: cannot unmount: Device or resource busy"
    assert "process on the node still uses" in for_step("FailedUnMount", message, "")
