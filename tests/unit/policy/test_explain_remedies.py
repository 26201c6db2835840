import pytest

from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import Stage
from podwright.model.work import Intent, Work
from podwright.policy.explain import waits
from support.fakes import make_pod


@pytest.mark.parametrize(
    "reason, words", [("Error", "podwright logs"), ("OOMKilled", "memory limit"), ("StartError", "has no log")]
)
def test_the_remedy_fits_the_way_that_a_container_ended(reason, words):
    run = Attempt("app0", "app", "s", State.EXITED, exit_code=128, reason=reason)
    intent = Intent(make_pod(restartPolicy="Never"), stage=Stage.STOPPED)
    (wait,) = waits(intent, Observed((Sandbox("s"),), (run,)), Work(), {"phase": "Failed"})
    assert words in wait.remedy
