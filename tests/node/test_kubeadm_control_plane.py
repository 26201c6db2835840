"""The etcd and API server manifests that real kubeadm writes, unchanged, on images of the real binaries."""

from pathlib import Path

import yaml

from podwright.host.image_archive import Directory, with_libraries, write_image
from support import lab
from support.manifest_dir import ManifestDir, entry

COMPONENTS = {"etcd": ("etcd", "local"), "kube-apiserver": ("control-plane", "apiserver")}


def test_they_turn_ready_by_their_own_probes(tmp_path):
    programs, home = Path(lab.env("LAB_KUBERNETES_BIN")), Path("/etc/kubernetes")
    version = lab.run("kubeadm", "version", "-o", "short").strip()
    config = tmp_path / "kubeadm.yaml"
    header = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    node = {"name": lab.env("LAB_NODE"), "criSocket": lab.env("LAB_RUNTIME_ENDPOINT")}
    init = {"localAPIEndpoint": {"advertiseAddress": lab.env("LAB_NODE_IP")}, "nodeRegistration": node}
    cluster = {
        "kubernetesVersion": version,
        "certificatesDir": str(tmp_path / "pki"),
        "encryptionAlgorithm": "ECDSA-P256",
    }
    # kubeadm writes the flags that this version of etcd takes.
    cluster["etcd"] = {
        "local": {"dataDir": "/var/lib/etcd", "imageTag": lab.run(programs / "etcd", "--version").split()[2] + "-0"}
    }
    config.write_text(
        yaml.safe_dump_all(
            [header | {"kind": "InitConfiguration"} | init, header | {"kind": "ClusterConfiguration"} | cluster]
        )
    )

    def phase(*words):
        lab.run("kubeadm", "init", "phase", *words, "--config", config)

    phase("certs", "all")
    phase("kubeconfig", "super-admin", "--kubeconfig-dir", tmp_path)
    with ManifestDir() as pods:
        lab.run("lab-agent", "stop")  # Until the images are there, since the manifests name a public registry.
        for name, words in COMPONENTS.items():
            pods.claim(name)
            phase(*words)
            image = yaml.safe_load((home / f"manifests/{name}.yaml").read_text())["spec"]["containers"][0]["image"]
            files = with_libraries(programs / name, f"/usr/local/bin/{name}") | {"/tmp": Directory(0o1777)}
            write_image(tmp_path / "image.tar", image, files)
            lab.load_archive(tmp_path / "image.tar")
        lab.run("lab-agent", "start")
        assert [entry(pods.ready(name), name)["restartCount"] for name in COMPONENTS] == [0, 0]
        assert lab.run("kubectl", "--kubeconfig", tmp_path / "super-admin.conf", "get", "--raw", "/readyz") == "ok"
        pods.remove("kube-apiserver")  # Before etcd, without which it takes long to stop.
        pods.gone("kube-apiserver")
    (tmp_path / "image.tar").unlink()
    lab.on_node("rm", "-r", "/var/lib/etcd")
