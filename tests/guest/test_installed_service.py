"""The service for one machine under real systemd, with a reboot. Run with `lab/run --guest --agent none`."""

import subprocess

import pytest

from support import lab
from support.one_machine import EXAMPLE, IMAGE, example_image, items, visit, visiting, web_with

pytestmark = pytest.mark.long


def podwright(*argv, **options):
    return lab.on_node("podwright", *argv, **options)


@pytest.mark.timeout(1200)
def test_the_example_loses_no_request_in_updates_and_keeps_its_data_over_a_reboot(tmp_path):
    node = lab.env("LAB_NODE_IP")
    podwright("service", "install")
    podwright("load", example_image(tmp_path))
    podwright("apply", "-f", EXAMPLE, "--wait")

    with visiting(node, pause_s=0.3) as answers:
        podwright("apply", "-f", "-", "--wait", stdin=web_with("value: Hello", "value: Welcome"))
        apply = ["lab-node", "podwright", "apply", "-f", "-", "--wait"]
        bad = subprocess.run(apply, input=web_with(IMAGE, "127.0.0.1:1/absent:1"), capture_output=True, text=True)
        assert bad.returncode == 1 and "the old pods stay" in bad.stderr, bad
    print(f"{len(answers)} requests, none lost")
    assert (answers[0][0], answers[-1][0]) == ("Hello", "Welcome")
    names = items(podwright("get", "pods", "-l", "app", "-o", "json")).keys()
    count = visit(node)[1]

    lab.run("lab-reboot")
    greeting, later_count, name = lab.wait_for(lambda: visit(node), "the example to come back")
    assert (greeting, later_count) == ("Welcome", count + 1) and name in names
    assert "Received SIGTERM" in podwright("logs", "db-0", "--previous")

    assert "1 claim(s) stay" in podwright("service", "uninstall")
    left = "ls /var/lib/podwright /etc/systemd/system; ip link; iptables-save; ps -eo comm"
    said = lab.on_node("sh", "-c", left).replace("/var/lib/podwright:", "")
    assert "claims" in said and [word for word in ("podwright", "PODWRIGHT", "redis") if word in said] == []
