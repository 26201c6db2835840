"""lab/run --agent none -- pytest tests/kubeadm/test_init.py"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from podwright.host.image_archive import Directory, with_libraries, write_image
from support import kubeadm, lab

COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def load_images(config, scratch):
    def load(image):
        name = image.removeprefix("lab.local/").partition(":")[0]
        if name == "pause":
            lab.run("ctr", "images", "tag", lab.PAUSE, image)
        elif name in COMPONENTS:
            files = with_libraries(Path(lab.env("LAB_KUBERNETES_BIN"), name), f"/usr/local/bin/{name}")
            write_image(scratch / name, image, files | {"/tmp": Directory(0o1777)})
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
    for name in COMPONENTS:
        mirror = kubeadm.ready("--namespace=kube-system", "pod", f"{name}-{node['name']}")
        assert [owner["uid"] for owner in mirror["metadata"]["ownerReferences"]] == [node["uid"]]
        assert [each["restartCount"] for each in mirror["status"]["containerStatuses"]] == [0]

    kubeadm.reset(pod)
    assert list(Path("/var/lib/etcd").iterdir()) == []
