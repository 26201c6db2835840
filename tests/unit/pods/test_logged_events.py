"""On a node with no cluster, the log is the only place for Events."""

import logging

from podwright.model.reasons import Reason
from podwright.status.local import LoggedEvents
from support.fakes import make_pod


def test_the_log_names_the_container_that_an_event_does_not(caplog):
    pod = make_pod("web", containers=[{"name": "proxy", "image": "proxy:1"}])
    with caplog.at_level(logging.INFO):
        LoggedEvents().pod(pod, "Normal", Reason.STARTED, "Container started", pod.containers[0])
    assert caplog.messages == [f"pod {pod}: Started: Container started: proxy"]
