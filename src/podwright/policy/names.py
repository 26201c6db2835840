"""How a pod is named and finds names: its hostname, hosts file and resolver."""

from collections.abc import Sequence

import msgspec

from podwright.model.errors import BlockedError
from podwright.model.pod import Pod
from podwright.model.reasons import Reason

_MAX_SERVERS, _MAX_SEARCHES, _MAX_SEARCH_CHARS, _MAX_DOMAIN_CHARS = 3, 32, 2048, 253
_STANDARD_HOSTS = (
    "127.0.0.1\tlocalhost",
    "::1\tlocalhost ip6-localhost ip6-loopback",
    "fe00::0\tip6-localnet",
    "fe00::0\tip6-mcastprefix",
    "fe00::1\tip6-allnodes",
    "fe00::2\tip6-allrouters",
)


class Resolver(msgspec.Struct):
    servers: list[str] = msgspec.field(default_factory=list)
    searches: list[str] = msgspec.field(default_factory=list)
    options: list[str] = msgspec.field(default_factory=list)
    warnings: list[tuple[Reason, str]] = msgspec.field(default_factory=list)  # Reasons and messages for Events.


def host_names(pod: Pod, cluster_domain: str) -> list[str]:
    """The pod's full name, if it has one, and its short name."""
    if override := pod.spec.get("hostnameOverride"):
        return [override]
    short = (pod.spec.get("hostname") or pod.name)[:63].rstrip("-.")
    if subdomain := pod.spec.get("subdomain"):
        return [f"{short}.{subdomain}.{pod.namespace}.svc.{cluster_domain}", short]
    return [short]


def kernel_hostname(pod: Pod, cluster_domain: str) -> str:
    name = host_names(pod, cluster_domain)[0 if pod.spec.get("setHostnameAsFQDN") else -1]
    if len(name) > 64:
        raise BlockedError(
            Reason.FAILED_CREATE_POD_SANDBOX,
            f"failed to construct FQDN from pod hostname and cluster domain, FQDN {name} is too long "
            f"(64 characters is the max, {len(name)} characters requested)",
            "Shorten the hostname or subdomain, or drop setHostnameAsFQDN.",
        )
    return name


def hosts_file(pod: Pod, ips: Sequence[str], cluster_domain: str, node_hosts: str) -> str:
    if pod.host_network:
        text = "# Kubernetes-managed hosts file (host network).\n" + node_hosts
    else:
        own = ["\t".join((ip, *host_names(pod, cluster_domain))) for ip in ips]
        text = "\n".join(("# Kubernetes-managed hosts file.", *_STANDARD_HOSTS, *own)) + "\n"
    if aliases := pod.spec.get("hostAliases"):
        text += "\n# Entries added by HostAliases.\n"
        text += "".join("\t".join((alias["ip"], *(alias.get("hostnames") or ()))) + "\n" for alias in aliases)
    return text


def pod_resolver(
    pod: Pod, node_resolv_conf: str | None, cluster_dns: Sequence[str], cluster_domain: str, node_ips: Sequence[str]
) -> Resolver:
    """`node_resolv_conf` is None on a node whose pods inherit nothing from it."""
    policy = pod.spec.get("dnsPolicy") or "ClusterFirst"
    wants_cluster = policy == "ClusterFirstWithHostNet" or (policy == "ClusterFirst" and not pod.host_network)
    resolver = Resolver() if policy == "None" else _parse(node_resolv_conf or "")
    if wants_cluster and cluster_dns:
        own = [f"{pod.namespace}.svc.{cluster_domain}", f"svc.{cluster_domain}", cluster_domain]
        resolver = Resolver(list(cluster_dns), (own if cluster_domain else []) + resolver.searches, ["ndots:5"])
    elif policy != "None":
        if wants_cluster and not pod.origin.reads_local_objects:
            message = (
                f'pod: "{pod.long_name}". kubelet does not have ClusterDNS IP configured and cannot create Pod '
                'using "ClusterFirst" policy. Falling back to "Default" policy.'
            )
            resolver.warnings.append((Reason.MISSING_CLUSTER_DNS, message))
        if node_resolv_conf is None:
            resolver.servers = ["::1" if ":" in ip else "127.0.0.1" for ip in node_ips] or ["127.0.0.1"]
            resolver.searches = ["."]
    extra = pod.spec.get("dnsConfig") or {}
    resolver.servers = list(dict.fromkeys(resolver.servers + (extra.get("nameservers") or [])))
    resolver.searches = list(dict.fromkeys(resolver.searches + (extra.get("searches") or [])))
    options = [":".join(filter(None, (each.get("name"), each.get("value")))) for each in extra.get("options") or ()]
    resolver.options = list({option.partition(":")[0]: option for option in resolver.options + options}.values())
    _fit_limits(resolver)
    return resolver


def _parse(text: str) -> Resolver:
    resolver = Resolver()
    for line in text.splitlines():
        match line.split():
            case ["nameserver", server, *_]:
                resolver.servers.append(server)
            case ["search", *domains]:
                resolver.searches = [domain.removesuffix(".") for domain in domains if domain != "."]
            case ["options", *options]:
                resolver.options += options
    return resolver


def _fit_limits(resolver: Resolver) -> None:
    if len(resolver.servers) > _MAX_SERVERS:
        del resolver.servers[_MAX_SERVERS:]
        message = (
            "Nameserver limits were exceeded, some nameservers have been omitted, the applied nameserver line is: "
        )
        resolver.warnings.append((Reason.DNS_CONFIG_FORMING, message + " ".join(resolver.servers)))
    kept = [domain for domain in resolver.searches[:_MAX_SEARCHES] if len(domain) <= _MAX_DOMAIN_CHARS]
    while len(" ".join(kept)) > _MAX_SEARCH_CHARS:
        kept.pop()
    if kept != resolver.searches:
        resolver.searches = kept
        message = "Search Line limits were exceeded, some search paths have been omitted, the applied search line is: "
        resolver.warnings.append((Reason.DNS_CONFIG_FORMING, message + " ".join(kept)))
