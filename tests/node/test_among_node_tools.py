"""What other programs on a node expect of its kubelet: its name, its iptables chains and its lock file."""

from support import lab


def test_it_is_found_by_the_name_kubelet():
    pid = str(lab.agent_pid())
    for search in ("pidof kubelet", "pgrep -x kubelet", "ps -o pid= -C kubelet", "pgrep -f ^podwright/kubelet"):
        assert lab.on_node(*search.split()).split() == [pid], search
    assert f"--config {lab.env('LAB_AGENT_CONFIG')} " in lab.on_node("ps", "-ww", "-o", "cmd=", pid)


def test_it_makes_the_iptables_chains():
    lab.wait_for(lambda: "-j DROP" in lab.on_node("iptables", "-w", "-S", "KUBE-FIREWALL"))


def test_it_gives_up_its_lock_file_to_whoever_asks():
    lock = "/run/podwright-test.lock"
    with lab.agent_configured(flags=["--lock-file", lock, "--exit-on-lock-contention"]):
        lab.on_node("flock", "--wait", lab.PATIENCE_S, lock, "true")
        lab.wait_for(lambda: not lab.run("lab-agent", "pid", check=False), "the agent to end")
        assert "stopped; the pods keep running" in lab.agent_log().partition("has opened the lock file")[2]
