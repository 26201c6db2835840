"""How the node proves who it is: to the API server, to its clients and to registries."""

import json
import math
import re
import ssl
from pathlib import Path

import yaml
from cryptography import x509

from support import cluster, lab
from support.certificates import Authority
from support.cluster import container
from support.registry import PASSWORD, USER, running_registry

REQUESTS = cluster.path("certificatesigningrequests")


def requests_for(signer):
    return [each for each in cluster.request("GET", REQUESTS)["items"] if each["spec"]["signerName"].endswith(signer)]


def certificate_in(file):
    assert file.exists()
    return x509.load_pem_x509_certificate(file.read_bytes())


def test_a_token_is_traded_for_a_certificate_also_when_the_old_one_has_expired(ns, tmp_path):
    cluster.request("DELETE", REQUESTS)
    token = cluster.bootstrap_token()
    bootstrap = cluster.write_kubeconfig(tmp_path / "bootstrap.conf", {"token": token})
    kubeconfig, current = tmp_path / "kubelet.conf", tmp_path / "pki/kubelet-client-current.pem"
    flags = ["--bootstrap-kubeconfig", bootstrap, "--kubeconfig", kubeconfig, "--cert-dir", current.parent]
    with lab.agent_configured(flags=flags):
        ns.pod("first")
        ns.running("first")
        assert yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["client-key"] == str(current)
        assert current.is_symlink() and current.stat().st_mode & 0o777 == kubeconfig.stat().st_mode & 0o777 == 0o600
        assert cluster.kubectl("--kubeconfig", kubeconfig, "auth", "whoami").count(f"system:node:{lab.env('LAB_NODE')}")

        current.write_bytes(Authority(lab.env("LAB_PKI")).pair("system:node:old", from_s=-100, until_s=-1))
        lab.run("lab-agent", "restart")
        ns.pod("second")
        ns.running("second")

        bootstrap.unlink()  # As kubeadm does.
        lab.run("lab-agent", "restart")
        ns.pod("third")
        ns.running("third")
    assert len(requests_for("client-kubelet")) == 2 and token.split(".")[1] not in lab.agent_log()


def test_static_pods_run_while_the_bootstrap_is_refused(ns, tmp_path):
    bootstrap = cluster.write_kubeconfig(tmp_path / "bootstrap.conf", {"token": "abcdef.0123456789abcdef"})
    flags = ["--bootstrap-kubeconfig", bootstrap, "--kubeconfig", tmp_path / "kubelet.conf", "--cert-dir", tmp_path]
    app = container(f"touch /host/ran; {cluster.FOREVER}", volumeMounts=[{"name": "host", "mountPath": "/host"}])
    spec = cluster.pod_spec(containers=[app], volumes=[{"name": "host", "hostPath": {"path": str(tmp_path)}}])
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "early", "namespace": ns.name}, "spec": spec}
    manifest = Path(lab.env("LAB_MANIFESTS"), "early.yaml")
    with lab.agent_configured(flags=flags):
        try:
            manifest.write_text(json.dumps(pod))
            lab.wait_for((tmp_path / "ran").exists)
            lab.wait_for(lambda: f"credentials of {bootstrap} have expired or are unknown" in lab.agent_log())
            cluster.write_kubeconfig(bootstrap, {"token": cluster.bootstrap_token()})
            ns.running(f"early-{lab.env('LAB_NODE')}")
        finally:
            manifest.unlink()


def test_the_client_certificate_is_replaced_at_first_and_when_it_is_old(ns, tmp_path):
    cluster.request("DELETE", REQUESTS)
    user = f"system:node:{lab.env('LAB_NODE')}"
    old, current = tmp_path / "old.pem", tmp_path / "pki/kubelet-client-current.pem"
    old.write_bytes(Authority(lab.env("LAB_PKI")).pair(user))
    pair = {"client-certificate": str(old), "client-key": str(old)}
    flags = ["--kubeconfig", cluster.write_kubeconfig(tmp_path / "kubelet.conf", pair), "--cert-dir", current.parent]

    def metrics():
        return cluster.request("GET", cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy/metrics"))

    def seconds_left():
        return float(re.search(r"^kubelet_certificate_manager_client_ttl_seconds (.*)", metrics(), re.M)[1])

    with lab.agent_configured({"rotateCertificates": True}, flags):
        lab.wait_for(lambda: certificate_in(current).public_key() != certificate_in(old).public_key())
        assert certificate_in(current).not_valid_after_utc > certificate_in(old).not_valid_after_utc
        old.unlink()
        with cluster.agent_down():
            current.write_bytes(Authority(lab.env("LAB_PKI")).pair(user, from_s=-7200, until_s=600))
            ageing = certificate_in(current)
        lab.wait_for(lambda: certificate_in(current).not_valid_after_utc > ageing.not_valid_after_utc)
        lab.wait_for(lambda: 600 < seconds_left() < math.inf, "the agent to load the stored certificate")
        ns.pod("web")
        ns.running("web")
        assert re.search(r'^rest_client_requests_total{code="200",host="[0-9.:]+",method="PATCH"}', metrics(), re.M)
    assert [each["spec"]["username"] for each in requests_for("client-kubelet")] == [user] * 2


def test_the_serving_certificate_comes_from_the_cluster_and_is_renewed(tmp_path):
    cluster.request("DELETE", REQUESTS)
    address = (lab.env("LAB_NODE_IP"), 10250)

    def pending():
        return [each["metadata"]["name"] for each in requests_for("kubelet-serving") if not each["status"]]

    def served():
        try:
            return ssl.get_server_certificate(address, ca_certs=f"{lab.env('LAB_PKI')}/ca.crt", timeout=10)
        except OSError:
            return None

    with lab.agent_configured({"serverTLSBootstrap": True}, ["--cert-dir", tmp_path]):
        (denied,) = lab.wait_for(pending)
        assert not served()
        cluster.kubectl("certificate", "deny", denied)
        (name,) = lab.wait_for(pending)
        lab.run("lab-agent", "restart")
        cluster.kubectl("certificate", "approve", name)
        names = x509.load_pem_x509_certificate(lab.wait_for(served).encode()).extensions
        names = names.get_extension_for_class(x509.SubjectAlternativeName).value
        assert {str(each.value) for each in names} == {lab.env("LAB_NODE"), address[0]}
        assert len(requests_for("kubelet-serving")) == 2

        hosts = [lab.env("LAB_NODE"), address[0]]
        ageing = Authority(lab.env("LAB_PKI")).pair("ageing", hosts=hosts, from_s=-7200, until_s=600)
        with cluster.agent_down():
            (tmp_path / "kubelet-server-current.pem").write_bytes(ageing)
        first = lab.wait_for(served)
        cluster.kubectl("certificate", "approve", *lab.wait_for(pending))
        lab.wait_for(lambda: served() not in (None, first), "the renewed certificate")


def test_a_pull_secret_and_a_credential_provider_each_open_a_registry(ns, tmp_path):
    with running_registry(tmp_path, auth=True) as registry:
        images = {name: registry.push_busybox(f"{name}:1") for name in ("secret", "provided", "neither")}
        api_version = "credentialprovider.kubelet.k8s.io/v1"
        reply = {
            "apiVersion": api_version,
            "kind": "CredentialProviderResponse",
            "cacheKeyType": "Image",
            "auth": {registry.address: {"username": USER, "password": PASSWORD}},
        }
        (tmp_path / "plugin").write_text(f"#!/bin/sh\ncat > /dev/null\necho '{json.dumps(reply)}'\n")
        (tmp_path / "plugin").chmod(0o755)
        provider = {"name": "plugin", "apiVersion": api_version, "defaultCacheDuration": "1m"}
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1",
            "kind": "CredentialProviderConfig",
            "providers": [provider | {"matchImages": [f"{registry.address}/provided"]}],
        }
        (tmp_path / "providers.yaml").write_text(yaml.safe_dump(config))
        data = {".dockerconfigjson": registry.docker_config()}
        ns.create("secrets", "login", type="kubernetes.io/dockerconfigjson", stringData=data)
        flags = [f"--image-credential-provider-config={tmp_path}/providers.yaml"]
        with lab.agent_configured(flags=[*flags, f"--image-credential-provider-bin-dir={tmp_path}"]):
            for name, image in images.items():
                secrets = [{"name": "login"}] if name == "secret" else []
                ns.pod(name, containers=[container(image=image)], imagePullSecrets=secrets)
            ns.running("secret")
            ns.running("provided")
            ns.event("neither", "Failed")
            assert not cluster.holds(ns.get("pods", "neither"), "Ready")
    assert PASSWORD not in lab.agent_log()
