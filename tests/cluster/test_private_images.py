"""A private image that is on the node serves only the pods that could pull it."""

import base64
import json
import tempfile
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import container
from support.registry import PASSWORD, USER, running_registry

AUDIENCE = "registry.lab.local"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry"), auth=True) as registry:
        yield registry


def start(ns, name, image, **spec):
    ns.pod(
        name, containers=[container("true", image=image, imagePullPolicy="IfNotPresent")], restartPolicy="Never", **spec
    )


def await_refusal(ns, name):
    ns.await_pod(
        name, lambda pod: pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == "ImagePullBackOff"
    )


def pulled(ns, name):
    ns.in_phase(name, "Succeeded")
    return ns.event(name, "Pulled")["message"].startswith("Successfully pulled")


def access_to(image):
    records = [json.loads(path.read_text()) for path in Path("/var/lib/kubelet/image_manager/pulled").glob("sha256-*")]
    (access,) = filter(None, (each.get("credentialMapping", {}).get(image.rpartition(":")[0]) for each in records))
    return access


def test_a_pull_secret_is_needed_also_after_the_agent_is_killed(ns, registry):
    image = registry.push_busybox("private:1")
    data = {".dockerconfigjson": base64.b64encode(registry.docker_config().encode()).decode()}
    secrets = [ns.create("secrets", name, type="kubernetes.io/dockerconfigjson", data=data) for name in ("a", "b")]
    start(ns, "first", image, imagePullSecrets=[{"name": "a"}])
    assert pulled(ns, "first")
    with cluster.agent_down("kill"):
        start(ns, "stranger", image)
        start(ns, "same-login", image, imagePullSecrets=[{"name": "b"}])
    await_refusal(ns, "stranger")
    assert not pulled(ns, "same-login")
    assert "The image is on this node" in lab.run("podwright", "explain", f"{ns.name}/stranger")
    assert [each["uid"] for each in access_to(image)["kubernetesSecrets"]] == [
        each["metadata"]["uid"] for each in secrets
    ]


def write_provider(directory, registry):
    version = "credentialprovider.kubelet.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "CredentialProviderResponse", "cacheKeyType": "Registry"}
    reply["auth"] = {registry.address: {"username": USER, "password": PASSWORD}}
    (directory / "plugin").write_text(f"#!/bin/sh\ncat >> {directory}/requests\necho '{json.dumps(reply)}'\n")
    (directory / "plugin").chmod(0o755)
    provider = {
        "name": "plugin",
        "apiVersion": version,
        "matchImages": [registry.address],
        "defaultCacheDuration": "1h",
    }
    provider["tokenAttributes"] = {
        "serviceAccountTokenAudience": AUDIENCE,
        "cacheType": "ServiceAccount",
        "requireServiceAccount": True,
        "requiredServiceAccountAnnotationKeys": ["lab.local/role"],
    }
    config = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [provider]}
    (directory / "config.json").write_text(json.dumps(config))
    return [
        f"--image-credential-provider-config={directory}/config.json",
        f"--image-credential-provider-bin-dir={directory}",
    ]


def test_a_credential_provider_gets_the_pods_token_and_its_image_is_that_accounts(ns, registry):
    image, rbac = registry.push_busybox("by-token:1"), "rbac.authorization.k8s.io"
    account = ns.create("serviceaccounts", "builder", {"annotations": {"lab.local/role": "puller", "other": "x"}})
    rule = {"verbs": ["request-serviceaccounts-token-audience"], "apiGroups": [""], "resources": [AUDIENCE]}
    ns.create("roles", "audience", rules=[rule])
    nodes = {"apiGroup": rbac, "kind": "Group", "name": "system:nodes"}
    ns.create(
        "rolebindings", "audience", roleRef={"apiGroup": rbac, "kind": "Role", "name": "audience"}, subjects=[nodes]
    )
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as directory,
        lab.agent_configured(flags=write_provider(Path(directory), registry)),
    ):
        start(ns, "first", image, serviceAccountName="builder")
        assert pulled(ns, "first")
        start(ns, "same-account", image, serviceAccountName="builder")
        start(ns, "stranger", image)
        assert not pulled(ns, "same-account")
        await_refusal(ns, "stranger")
        assert "lacks the annotation lab.local/role" in lab.run("podwright", "explain", f"{ns.name}/stranger")
        (request,) = map(json.loads, Path(directory, "requests").read_text().splitlines())
    assert request["serviceAccountAnnotations"] == {"lab.local/role": "puller"}
    review = {"spec": {"token": request["serviceAccountToken"], "audiences": [AUDIENCE]}}
    user = cluster.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]["user"]
    assert user["username"] == f"system:serviceaccount:{ns.name}:builder"
    assert user["extra"]["authentication.kubernetes.io/pod-name"] == ["first"]
    holder = {"uid": account["metadata"]["uid"], "namespace": ns.name, "name": "builder"}
    assert access_to(image) == {"kubernetesServiceAccounts": [holder]}
