"""lab/run --agent none -- pytest tests/kubeadm/test_init.py"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import kubeadm, kubeadm_images, lab


def load_images(config, scratch):
    def load(image):
        name = kubeadm_images.component_of(image)
        if name == "pause":
            lab.run("ctr", "images", "tag", lab.PAUSE, image)
        elif name in kubeadm_images.CONTROL_PLANE:
            kubeadm_images.write(scratch / name, image, lab.env("LAB_KUBERNETES_BIN"))
            lab.load_archive(scratch / name)
            (scratch / name).unlink()

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, lab.run("kubeadm", "config", "images", "list", "--config", config).split()))


def test_init_makes_a_working_cluster_and_reset_removes_it(tmp_path, monkeypatch):
    config = kubeadm.write_config(tmp_path / "kubeadm.yaml")
    load_images(config, tmp_path)
    kubeadm.run("init", "--config", config, kubeadm.ABOUT_THE_MACHINE)
    monkeypatch.setenv("KUBECONFIG", str(kubeadm.HOME / "admin.conf"))

    kubeadm.assert_the_certificate_can_rotate()
    node = kubeadm.ready_node()["metadata"]
    assert "node-role.kubernetes.io/control-plane" in node["labels"]
    pod = kubeadm.run_a_pod("first")
    for name in kubeadm_images.CONTROL_PLANE:
        mirror = kubeadm.ready("--namespace=kube-system", "pod", f"{name}-{node['name']}")
        assert [owner["uid"] for owner in mirror["metadata"]["ownerReferences"]] == [node["uid"]]
        assert [each["restartCount"] for each in mirror["status"]["containerStatuses"]] == [0]

    kubeadm.reset(pod)
    assert list(Path("/var/lib/etcd").iterdir()) == []
