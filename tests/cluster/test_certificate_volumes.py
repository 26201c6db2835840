import time

import pytest

from support import cluster, kubelet_api, lab
from support.certificates import Authority
from support.pod_signer import SIGNER, answered, issued, serial_of
from support.volume_cluster import pod_using, shell

GROUP = "/apis/certificates.k8s.io"
KEY_TYPES = ("RSA3072", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")


def collection(plural, ns=None):
    for version in ("v1", "v1beta1", "v1alpha1"):
        if cluster.request("GET", f"{GROUP}/{version}/{plural}"):
            return f"{GROUP}/{version}{f'/namespaces/{ns.name}' if ns else ''}/{plural}"
    raise AssertionError(f"the API server does not serve {plural}")


def projected(kind, *sources):
    return {"projected": {"sources": [{kind: each} for each in sources]}}


def certificate(key_type="ED25519", **paths):
    return {"signerName": SIGNER, "keyType": key_type, **(paths or {"credentialBundlePath": key_type})}


def pending(ns, pod):
    requests = cluster.request("GET", collection("podcertificaterequests", ns))["items"]
    return [each for each in requests if each["spec"]["podName"] == pod and not each["status"].get("conditions")]


def answer(ns, request, status):
    path = f"{collection('podcertificaterequests', ns)}/{request['metadata']['name']}/status"
    cluster.request("PUT", path, request | {"status": status})


def sign_all(ns, pod, back_dated_s=0, **timing):
    for request in pending(ns, pod):
        answer(ns, request, issued(request, Authority(), time.time() - back_dated_s, **timing))
    return True


def serial(ns, pod, path="/id/ED25519"):
    return serial_of(shell(ns, pod, f"cat {path}").encode())


def test_a_pod_waits_for_its_signer_and_keeps_its_certificate_over_a_restart(ns):
    volumes = {key_type.lower(): projected("podCertificate", certificate(key_type)) for key_type in KEY_TYPES}
    volumes["id"] = projected("podCertificate", certificate(), certificate(keyPath="a/key", certificateChainPath="crt"))
    pod_using(ns, "web", volumes, securityContext={"runAsUser": 1000})
    pod_using(ns, "unwelcome", {"id": projected("podCertificate", certificate())})
    lab.wait_for(lambda: len(pending(ns, "web")) == 6 and pending(ns, "unwelcome"), "the requests")
    assert f"signer {SIGNER}" in lab.run("podwright", "explain", "web", "-n", ns.name, check=False)
    answer(ns, pending(ns, "unwelcome")[0], answered("Denied", time.time()))
    lab.wait_for(lambda: sign_all(ns, "web") and cluster.holds(ns.get("pods", "web"), "Ready"), "the pod")
    assert 'was denied, reason="Policy"' in ns.event("unwelcome", "Denied")["message"]
    assert len({serial(ns, "web", f"/{each.lower()}/{each}") for each in KEY_TYPES}) == len(KEY_TYPES)
    first = serial(ns, "web")
    assert serial(ns, "web", "/id/a/key /id/crt") != first
    assert shell(ns, "web", "stat -Lc '%a %u' /id/a/key") == "600 1000\n"
    states = kubelet_api.Scrape(kubelet_api.get("/metrics")).all("kubelet_podcertificate_states", signer_name=SIGNER)
    assert {each.labels["state"]: each.value for each in states} == {"fresh": 7, "denied": 1}

    before = ns.get("pods", "web")["status"]["containerStatuses"][0]["containerID"]
    lab.run("lab-agent", "kill")
    lab.run("lab-agent", "start")
    lab.wait_for(lambda: len(pending(ns, "web")) == 7, "new requests")
    assert serial(ns, "web") == first
    sign_all(ns, "web")
    lab.wait_for(lambda: serial(ns, "web") != first, "the new certificate")
    assert ns.running("web")["status"]["containerStatuses"][0]["containerID"] == before


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_certificate_is_renewed_when_its_signer_says(ns):
    """The API server allows no renewal within about five minutes."""
    pod_using(ns, "web", {"id": projected("podCertificate", certificate())})
    lab.wait_for(lambda: pending(ns, "web"), "the request")
    due = time.time() + 330
    sign_all(ns, "web", back_dated_s=270, refresh_after_s=600)
    ns.running("web")
    first = serial(ns, "web")
    lab.wait_for(lambda: time.sleep(2) or pending(ns, "web"), "the second request", timeout_s=400)
    assert time.time() > due - 2 and serial(ns, "web") == first
    sign_all(ns, "web")
    lab.wait_for(lambda: serial(ns, "web") != first, "the new certificate")


def test_trust_bundles_by_name_and_by_signer_follow_the_cluster(ns):
    bundles, signer = collection("clustertrustbundles"), f"lab.local/{ns.name}"
    one, two, three = (Authority().pem.decode() for _ in range(3))

    def create(name, pem, **labels):
        name = f"{signer.replace('/', ':')}:{name}"
        spec = {"signerName": signer, "trustBundle": pem}
        cluster.request("POST", bundles, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        return name

    def holds(path, *pems):
        return sorted(shell(ns, "web", f"cat /trust/{path}").splitlines()) == sorted("".join(pems).splitlines())

    named = f"{signer.replace('/', ':')}:first"
    live = {"matchExpressions": [{"key": "stage", "operator": "In", "values": ["live"]}]}
    sources = (
        {"name": named, "path": "named"},
        {"signerName": signer, "labelSelector": live, "path": "live"},
        {"name": "absent", "optional": True, "path": "absent"},
    )
    pod_using(ns, "web", {"trust": projected("clusterTrustBundle", *sources)})
    assert f'ClusterTrustBundle "{named}" not found' in ns.event("web", "FailedMount")["message"]
    create("old", three, stage="old")
    create("first", one, stage="live")
    ns.running("web")
    assert holds("named", one) and holds("live", one) and holds("absent")
    second = create("second", f"A comment.\n{one}{two}", stage="live")
    lab.wait_for(lambda: holds("live", one, two), "the second bundle")
    cluster.request("DELETE", f"{bundles}/{second}")
    lab.wait_for(lambda: holds("live", one), "the second bundle to go")
