"""A node loses the label that a running pod selected."""

from support import cluster, lab


def label_node(value):
    cluster.request("PATCH", cluster.path("nodes", lab.env("LAB_NODE")), {"metadata": {"labels": {"disk": value}}})


def test_the_pod_outlives_a_restart_of_the_agent_unless_the_operator_asks_otherwise(ns):
    label_node("ssd")
    try:
        ns.pod("picky", nodeSelector={"disk": "ssd"})
        before = ns.running("picky")["status"]
    finally:
        label_node(None)
    lab.run("lab-agent", "restart")
    ns.pod("newcomer", nodeSelector={"disk": "ssd"})
    assert ns.in_phase("newcomer", "Failed")["status"]["reason"] == "NodeAffinity"
    ns.pod("witness")
    witness = ns.running("witness")["status"]
    assert ns.get("pods", "picky")["status"] == before

    with lab.agent_configured(flags=["--readmit-running-pods"]):
        assert ns.in_phase("picky", "Failed")["status"]["reason"] == "NodeAffinity"
        assert ns.get("pods", "witness")["status"] == witness
