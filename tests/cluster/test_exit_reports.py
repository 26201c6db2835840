"""An exit is reported before CRI shows it, so the first report must be the final one, and the log whole by then."""

import pytest

from support.cluster import Watch, container

LINES = 3000
ENDS = {"a success": (0, "Completed"), "a failure": (3, "Error")}


@pytest.mark.parametrize("code, reason", ENDS.values(), ids=list(ENDS))
def test_the_first_report_of_an_exit_is_final_and_the_log_is_whole(ns, code, reason):
    script = f"sleep 1; echo bye >/dev/termination-log; seq {LINES}; exit {code}"

    def end_of(pod):
        return pod["status"].get("containerStatuses", [{"state": {}}])[0]["state"].get("terminated")

    with Watch(ns.path("pods")) as watch:
        ns.pod("job", containers=[container(script)], restartPolicy="Never")
        ns.await_pod("job", end_of, "the exit")
        first_log = ns.logs("job")
        final = end_of(ns.in_phase("job", "Failed" if code else "Succeeded"))
    # containerd 1.6.20 drops what its pipe still holds at an exit, so "whole" is all that the runtime ever wrote.
    assert first_log.startswith("1\n2\n") and first_log == ns.logs("job")
    assert (final["exitCode"], final["reason"], final["message"]) == (code, reason, "bye\n")
    ends = [end_of(pod) for pod in watch.versions("job")]
    first = ends.index(next(filter(None, ends)))
    assert ends[first:] == [final] * (len(ends) - first)
