"""What the API server checks across the fields of a spec, and what one machine does differently."""

import ipaddress
import re

from podwright.manifests import rules
from podwright.manifests.problems import Site
from podwright.model.objects import Obj
from podwright.model.text import quoted
from podwright.workloads import specs
from podwright.workloads.schedule import parse_schedule, time_zone
from podwright.workloads.selectors import selects

NODE_PORTS = range(30000, 32768)
# The longest names that leave room for what the kind adds to them.
_LONGEST_NAMES = {"CronJob": 52, "Job": 63, "StatefulSet": 52}


def check_name(kind: str, name: str, site: Site) -> None:
    if kind in ("Service", "StatefulSet"):
        rules.LABEL(name, site)
    if len(name) > (longest := _LONGEST_NAMES.get(kind, len(name))):
        site.error(f"is longer than the {longest} characters that a {kind}'s name may have", "shorten it")


def check_spec(spec: specs.Spec, site: Site) -> None:
    match spec:
        case specs.DeploymentSpec():
            _lasting(spec.selector, spec.template, site)
            if spec.strategy.type == "Recreate" and spec.strategy.rolling_update:
                (site / "strategy" / "rollingUpdate").error("cannot be used with the type Recreate", "remove it")
            _rolling(spec.strategy.rolling_update, "25%", site / "strategy" / "rollingUpdate")
            if spec.progress_deadline_seconds <= spec.min_ready_seconds:
                (site / "progressDeadlineSeconds").error("must be more than minReadySeconds", "raise it")
        case specs.ReplicaSetSpec():
            _lasting(spec.selector, spec.template, site)
        case specs.ReplicationControllerSpec():
            _lasting({"matchLabels": spec.selector or _labels(spec.template)}, spec.template, site)
        case specs.DaemonSetSpec():
            _lasting(spec.selector, spec.template, site)
            _rolling(spec.update_strategy.rolling_update, 0, site / "updateStrategy" / "rollingUpdate")
        case specs.StatefulSetSpec():
            _lasting(spec.selector, spec.template, site)
            _stateful_set(spec, site)
        case specs.JobSpec():
            _job(spec, site)
        case specs.CronJobSpec():
            _schedule(spec, site)
            _job(spec.job_template.spec, site / "jobTemplate" / "spec")
        case specs.ServiceSpec():
            _service(spec, site)


def check_claim(spec: Obj, site: Site) -> None:
    if not spec.get("accessModes"):
        (site / "accessModes").error("is required", "write accessModes: [ReadWriteOnce]")
    if "storage" not in spec.get("resources", {}).get("requests", {}):
        (site / "resources").error("needs a size", "add requests: {storage: 1Gi}")
    for name in spec.keys() & {"dataSource", "dataSourceRef", "volumeAttributesClassName"}:
        (site / name).warn("is not supported on one machine", "the claim begins as an empty directory")


def _labels(template: Obj) -> dict[str, str]:
    return template["metadata"].get("labels") or {}


def _lasting(selector: Obj, template: Obj, site: Site) -> None:
    if not any(selector.values()):
        (site / "selector").error("is empty", "give the template a label, and select it here")
    elif not selects(selector, _labels(template)):
        (site / "selector").error("does not match the template's labels", "put the same labels in both")
    pod = site / "template" / "spec"
    if template["spec"]["restartPolicy"] != "Always":
        (pod / "restartPolicy").error("must be Always", "remove it, or use a Job for pods that end")
    if "activeDeadlineSeconds" in template["spec"]:
        (pod / "activeDeadlineSeconds").error("is only for pods that end", "remove it, or use a Job")


def _rolling(update: specs.RollingUpdate | None, default_surge: int | str, site: Site) -> None:
    if update is None:
        return
    for name, amount in (("maxSurge", update.max_surge), ("maxUnavailable", update.max_unavailable)):
        if amount is not None and not re.fullmatch(
            r"[0-9]{1,9}%" if isinstance(amount, str) else "[0-9]+", str(amount)
        ):
            (site / name).error(f"{quoted(amount)} is not a number or a percentage", "write one such as 1 or 25%")
    surge = default_surge if update.max_surge is None else update.max_surge
    if surge in (0, "0%") and update.max_unavailable in (0, "0%"):
        (site / "maxUnavailable").error("cannot be 0 while maxSurge is 0", "raise one of them")


def _stateful_set(spec: specs.StatefulSetSpec, site: Site) -> None:
    if spec.service_name:
        rules.LABEL(spec.service_name, site / "serviceName")
    for index, claim in enumerate(spec.volume_claim_templates):
        at = site / "volumeClaimTemplates" / index
        rules.LABEL(claim.metadata.get("name", ""), at / "metadata" / "name")
        check_claim(claim.spec, at / "spec")
    if spec.persistent_volume_claim_retention_policy != specs.Retention():
        at = site / "persistentVolumeClaimRetentionPolicy"
        at.warn("is not supported on one machine", "claims stay until `podwright delete pvc` names them")


def _job(spec: specs.JobSpec, site: Site) -> None:
    if spec.template["spec"]["restartPolicy"] == "Always":
        at = site / "template" / "spec" / "restartPolicy"
        at.error("must be Never or OnFailure in a Job", "write restartPolicy: Never")
    if spec.completion_mode == "Indexed" and spec.successes_needed is None:
        (site / "completions").error("is required in an Indexed Job", "add it")
    if spec.selector and not selects(spec.selector, _labels(spec.template)):
        (site / "selector").error("does not match the template's labels", "remove it")


def _schedule(spec: specs.CronJobSpec, site: Site) -> None:
    try:
        time_zone(spec.time_zone)
    except ValueError as error:
        (site / "timeZone").error(str(error), "write one such as Europe/Paris or Etc/UTC, and install tzdata")
    try:
        if parse_schedule(spec.schedule).next_after(0) is None:
            (site / "schedule").warn("names a day that does not exist, so no Job will run", "correct it")
    except ValueError as error:
        (site / "schedule").error(str(error), 'write minute, hour, day, month and weekday, as in "30 2 * * 1-5"')


def _service(spec: specs.ServiceSpec, site: Site) -> None:
    rules.labels(spec.selector or {}, site / "selector")
    if spec.type == "ExternalName":
        name = (spec.external_name or "").removesuffix(".")
        if rules.SUBDOMAIN.accepts(name) and max(map(len, name.split("."))) > 63:
            (site / "externalName").error("has a part of more than 63 characters", "correct it")
        rules.SUBDOMAIN(name, site / "externalName")
    elif not spec.selector:
        (site / "selector").warn("is missing, so the Service leads nowhere", "add one, or use the type ExternalName")
    if spec.headless and spec.type != "ClusterIP":
        (site / "clusterIP").error(f"cannot be None in a Service of the type {spec.type}", "remove one of the two")
    elif spec.has_address and (spec.cluster_ip or spec.cluster_ips):
        (site / "clusterIP").warn("is not supported on one machine", "the Service gets another address; use its name")
    if spec.has_address and not spec.ports:
        (site / "ports").error("is required", "add at least one")
    if "IPv6" in spec.ip_families or spec.ip_family_policy == "RequireDualStack":
        (site / "ipFamilies").warn("IPv6 is not supported on one machine", "the Service gets only an IPv4 address")
    for index, text in enumerate(spec.load_balancer_source_ranges):
        try:
            ipaddress.ip_network(text.strip(), strict=False)
        except ValueError:
            at = site / "loadBalancerSourceRanges" / index
            at.error(f"{quoted(text)} is not a network", "write one such as 192.168.1.0/24")
    _service_ports(spec, site / "ports")


def _service_ports(spec: specs.ServiceSpec, site: Site) -> None:
    ports = [(port, site / index) for index, port in enumerate(spec.ports)]
    for port, at in ports:
        if port.name:
            rules.LABEL(port.name, at / "name")
        elif len(ports) > 1:
            (at / "name").error("is required when a Service has several ports", "name each port")
        if port.target_port:
            rules.port(port.target_port, at / "targetPort")
        if port.node_port and spec.type == "ClusterIP":
            (at / "nodePort").error("needs the type NodePort or LoadBalancer", "add type: NodePort, or remove it")
        elif port.node_port and port.node_port not in NODE_PORTS:
            remedy = f"use {NODE_PORTS[0]} to {NODE_PORTS[-1]}, or the type LoadBalancer"
            (at / "nodePort").warn(f"{port.node_port} works here, but most clusters refuse it", remedy)
    rules.unique(((port.name, at / "name") for port, at in ports), "give each port its own name")
    rules.unique(((f"{port.port}/{port.protocol}", at / "port") for port, at in ports), "list each port once")
