"""lab/run --cluster --agent none -- pytest tests/kubeadm/test_join.py"""

from support import cluster, kubeadm, lab


def join():
    command = lab.run("kubeadm", "token", "create", "--print-join-command").split()
    assert "--discovery-token-ca-cert-hash" in command
    kubeadm.run(*command[1:], kubeadm.ABOUT_THE_MACHINE)
    assert not (kubeadm.HOME / "bootstrap-kubelet.conf").exists()
    kubeadm.assert_the_certificate_can_rotate()
    kubeadm.ready_node()


def test_a_node_joins_with_a_token_is_reset_and_joins_again(tmp_path):
    config = kubeadm.write_config(tmp_path / "kubeadm.yaml")
    for phase in (["upload-config", "all"], ["bootstrap-token"]):  # What a joining node reads from the cluster.
        kubeadm.run("init", "phase", *phase, "--config", config, "--kubeconfig", lab.env("KUBECONFIG"))

    join()
    (request,) = kubeadm.get("certificatesigningrequests")["items"]
    assert request["spec"]["username"].startswith("system:bootstrap:")
    first = kubeadm.run_a_pod("first")
    kubeadm.reset(first)
    cluster.kubectl("delete", "--force", "pod/first", f"node/{lab.env('LAB_NODE')}")

    join()
    lab.run("systemctl", "restart", "kubelet")  # Now without the bootstrap kubeconfig that its flag names.
    second = kubeadm.run_a_pod("second")
    lab.wait_for(lambda: not cluster.traces(first), "the cgroups from before the reset to go")
    kubeadm.reset(second)
