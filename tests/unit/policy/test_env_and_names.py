"""The environment, hosts file and resolver that a container gets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.model.downward import field_value, resource_value
from podwright.model.errors import BlockedError
from podwright.model.image_names import full_image_name, parse_image_name
from podwright.policy.env import Surroundings, container_env
from podwright.policy.expand import expand
from podwright.policy.names import hosts_file, kernel_hostname, pod_resolver
from support.fakes import make_pod

EXPANSIONS = {
    "$(A)": "1",
    "x$(A)$(B)y": "x1$(A)y",  # A value is not expanded again.
    "$$(A)": "$(A)",
    "$$$(A)": "$1",
    "$(NONE) $(A": "$(NONE) $(A",
    "$(A $$": "$(A $",
    "$A ${A} $": "$A ${A} $",
    "$()": "$()",
    "$($(A))": "$($(A))",
}


@pytest.mark.parametrize("text, expected", EXPANSIONS.items())
def test_expansion(text, expected):
    assert expand(text, {"A": "1", "B": "$(A)"}) == expected


@settings(derandomize=True, max_examples=200)
@given(st.text("$()Ab ", max_size=12))
def test_doubling_every_dollar_keeps_any_text(text):
    assert expand(text.replace("$", "$$"), {"A": "1"}) == text


def env_of(around=None, pod=None, **fields):
    pod = make_pod(containers=[{"name": "app", **fields}], **(pod or {}))
    return container_env(pod, pod.containers[0], around or Surroundings())


def test_later_sources_win_and_optional_ones_may_be_absent():
    around = Surroundings(
        {("ConfigMap", "c"): {"data": {"A": "map", "B": "map"}}, ("Secret", "s"): {"data": {"B": "/w=="}}}
    )
    sources = [
        {"configMapRef": {"name": "c"}},
        {"secretRef": {"name": "s"}},
        {"secretRef": {"name": "no", "optional": True}},
    ]
    absent = {"name": "C", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "no", "optional": True}}}
    env = env_of(around, envFrom=sources, env=[{"name": "A", "value": "$(A)!"}, absent, {"name": "EMPTY"}])
    assert env == {"A": "map!", "B": "\udcff", "EMPTY": ""}


@pytest.mark.parametrize(
    "source, message",
    [
        ({"secretKeyRef": {"name": "no", "key": "k"}}, 'secret "no" not found'),
        ({"configMapKeyRef": {"name": "c", "key": "k"}}, "couldn't find key k in ConfigMap default/c"),
        ({"fieldRef": {"fieldPath": "spec.secret"}}, "unsupported fieldPath: spec.secret"),
        ({"inventedRef": {"key": "k"}}, "podwright cannot take a variable from inventedRef"),
    ],
)
def test_a_variable_that_cannot_be_had_is_named(source, message):
    with pytest.raises(BlockedError) as caught:
        env_of(Surroundings({("ConfigMap", "c"): {}}), env=[{"name": "X", "valueFrom": source}])
    assert (caught.value.reason, caught.value.message) == ("CreateContainerConfigError", message)


def test_service_variables():
    def service(namespace, name, ip):
        spec = {"clusterIP": ip, "ports": [{"name": "a-b", "port": 53, "protocol": "UDP"}]}
        return {"metadata": {"namespace": namespace, "name": name}, "spec": spec}

    services = [
        service("default", "kubernetes", "10.0.0.1"),
        service("x", "my-db", "fd00::2"),
        service("x", "less", "None"),
    ]
    env = env_of(Surroundings(services=services), {"metadata": {"namespace": "x"}})
    assert {name: value for name, value in env.items() if not name.startswith("KUBERNETES_")} == {
        "MY_DB_SERVICE_HOST": "fd00::2",
        "MY_DB_SERVICE_PORT": "53",
        "MY_DB_SERVICE_PORT_A_B": "53",
        "MY_DB_PORT": "udp://[fd00::2]:53",
        "MY_DB_PORT_53_UDP": "udp://[fd00::2]:53",
        "MY_DB_PORT_53_UDP_PROTO": "udp",
        "MY_DB_PORT_53_UDP_PORT": "53",
        "MY_DB_PORT_53_UDP_ADDR": "fd00::2",
    }
    unlinked = env_of(Surroundings(services=services), {"metadata": {"namespace": "x"}, "enableServiceLinks": False})
    assert {name.partition("_")[0] for name in unlinked} == {"KUBERNETES"}


def test_the_downward_api_quotes_values_and_rounds_up():
    containers = [{"name": "app", "resources": {"requests": {"cpu": "1250m"}}}]
    pod = make_pod(metadata={"annotations": {"b": 'x"\n\x1bé', "a": ""}}, containers=containers)
    assert field_value(pod, "metadata.annotations") == 'a=""\nb="x\\"\\n\\x1bé"'
    refs = ({"resource": "requests.cpu"}, {"resource": "requests.cpu", "divisor": "1m"}, {"resource": "limits.cpu"})
    assert [resource_value(pod, pod.containers[0], ref, {"cpu": 8000}) for ref in refs] == ["2", "1250", "8"]


NODE = "nameserver 192.0.2.53\nsearch corp.test.\noptions timeout:1\n"
CLUSTER = ["default.svc.c.local", "svc.c.local", "c.local", "corp.test"]
RESOLVERS = {
    "the cluster's": ({}, (["10.0.0.10"], CLUSTER, ["ndots:5"])),
    "the node's": ({"dnsPolicy": "Default"}, (["192.0.2.53"], ["corp.test"], ["timeout:1"])),
    "on the host's network": ({"hostNetwork": True}, (["192.0.2.53"], ["corp.test"], ["timeout:1"])),
    "the cluster's even there": (
        {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"},
        (["10.0.0.10"], CLUSTER, ["ndots:5"]),
    ),
    "merged and cut to three servers": (
        {
            "dnsConfig": {
                "nameservers": ["a", "b", "c"],
                "options": [{"name": "ndots", "value": "1"}, {"name": "rotate"}],
            }
        },
        (["10.0.0.10", "a", "b"], CLUSTER, ["ndots:1", "rotate"]),
    ),
}


@pytest.mark.parametrize("spec, expected", RESOLVERS.values(), ids=list(RESOLVERS))
def test_resolvers(spec, expected):
    resolver = pod_resolver(make_pod(**spec), NODE, ["10.0.0.10"], "c.local", [])
    assert (resolver.servers, resolver.searches, resolver.options) == expected
    assert [reason for reason, _ in resolver.warnings] == ["DNSConfigForming"] * ("dnsConfig" in spec)


def test_names_with_a_subdomain():
    pod = make_pod(hostname="h", subdomain="s", setHostnameAsFQDN=True)
    assert kernel_hostname(pod, "c.local") == "h.s.default.svc.c.local"
    assert hosts_file(pod, ["10.1.0.2"], "c.local", "").endswith("\n10.1.0.2\th.s.default.svc.c.local\th\n")
    assert kernel_hostname(make_pod("a" * 62 + "-b"), "") == "a" * 62
    with pytest.raises(BlockedError, match="too long"):
        kernel_hostname(pod, "c" * 60)


def test_image_names():
    assert parse_image_name("busybox").path == "library/busybox"
    assert full_image_name("lab.local:5000/a/b") == "lab.local:5000/a/b:latest"
    assert full_image_name(f"lab.local/a:1@sha256:{'0' * 64}") == f"lab.local/a@sha256:{'0' * 64}"
    for bad in ("", "a:", "a b", "lab.local/UPPER", "a@sha256:12", "a//b", "a:-x", "x" * 256):
        with pytest.raises(ValueError, match="invalid reference format"):
            parse_image_name(bad)
