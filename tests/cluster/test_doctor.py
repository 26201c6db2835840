"""`podwright doctor` on a real node."""

import json
import time
from pathlib import Path

from podwright.cli.doctor_checks import check_api_server
from podwright.config.settings import Settings
from support import lab


def test_a_healthy_node_passes_with_the_running_kubelets_flags():
    checks = json.loads(lab.run("podwright", "doctor", "-o", "json"))["checks"]
    names = ("runtime", "network", "cgroups", "swap", "ports", "certificates", "manifests", "clock", "skew")
    assert {each["check"]: each["result"] for each in checks} == dict.fromkeys(names, "ok")


async def test_a_clock_that_is_off(monkeypatch):
    monkeypatch.setattr("podwright.aio.clock.now", lambda: time.time() + 120)
    clock, skew = await check_api_server(Settings(kubeconfig=Path(lab.env("LAB_NODE_KUBECONFIG"))))
    assert (clock.result, clock.remedy, skew.result) == ("failed", "Turn on NTP.", "ok")
