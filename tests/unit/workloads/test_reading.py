"""Reading the kinds of one machine, and what `podwright check` says of them."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.cli.check import main
from podwright.machine.checking import obstacles
from podwright.manifests.reading import read_manifests
from podwright.workloads.reading import read_workloads
from support.workloads import World, as_text, claim_spec, cron_job, manifest, read, service, template, workload

EXAMPLE = Path(__file__).parents[3] / "examples/visits"
CLAIM = manifest("PersistentVolumeClaim", "data", **claim_spec())
USES_CLAIM = {
    "container": {"volumeMounts": [{"name": "v", "mountPath": "/v"}]},
    "pod": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]},
}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}


def said(*objects):
    reading = read_workloads(as_text(*objects).encode(), "app.yaml")
    problems = [*reading.problems, *obstacles(reading.manifests)]
    return [str(problem).partition(": ")[2] for problem in problems]


def check(capsys, *argv):
    status = main([str(word) for word in argv])
    return status, *capsys.readouterr()


def with_env(**source):
    return workload("Deployment", container={"env": [{"name": "A", "valueFrom": source}]})


PROBLEMS = {
    "error: apiVersion: extensions/v1beta1 has been removed": [
        workload("Deployment") | {"apiVersion": "extensions/v1beta1"}
    ],
    'error: kind: "Deploymnet" is not a kind; did you mean "Deployment"?': [
        workload("Deployment") | {"kind": "Deploymnet"}
    ],
    'warning: spec.replica: unknown field, ignored; did you mean "replicas"?': [workload("Deployment", replica=2)],
    "error: spec.replicas: must be a whole number": [workload("Deployment", replicas="2")],
    "error: spec.replicas: 501 is not in range": [workload("Deployment", replicas=501)],
    "error: spec.selector: is required": [manifest("Deployment", template=template())],
    "error: spec.selector: does not match": [
        manifest("DaemonSet", template=template(), selector={"matchLabels": {"a": "b"}})
    ],
    "error: spec.template.spec.containers[0].image: is required": [workload("StatefulSet", "")],
    "error: spec.template.spec.restartPolicy: must be Always": [workload("ReplicaSet", pod={"restartPolicy": "Never"})],
    "error: spec.template.spec.restartPolicy: must be Never or": [manifest("Job", template=template())],
    'error: spec.strategy.type: "Rolling" is not a valid value': [workload("Deployment", strategy={"type": "Rolling"})],
    "error: spec.strategy.rollingUpdate.maxSurge: ": [
        workload("Deployment", strategy={"rollingUpdate": {"maxSurge": "2"}})
    ],
    "warning: spec.podFailurePolicy: is not supported": [workload("Job", podFailurePolicy={"rules": []})],
    'error: spec.schedule: has "61" for the minute': [cron_job("61 * * * *")],
    "warning: spec.schedule: names a day that does not exist": [cron_job("0 0 30 2 *")],
    'error: spec.timeZone: "../passwd" is not a time zone': [cron_job(timeZone="../passwd")],
    "error: spec.ports[1].name: is required": [service(ports=[{"port": 1, "name": "a"}, {"port": 2}])],
    "error: spec.ports[0].nodePort: needs the type": [service(ports=[{"port": 1, "nodePort": 30000}])],
    "error: spec.loadBalancerSourceRanges[0]: ": [
        service(type="LoadBalancer", loadBalancerSourceRanges=["1.1.1.1 -j X"])
    ],
    "warning: spec.clusterIP: is not supported": [service(clusterIP="10.96.0.5"), workload("Pod")],
    "error: spec.resources: needs a size": [manifest("PersistentVolumeClaim", accessModes=["ReadWriteOnce"])],
    "warning: spec: a PersistentVolume on csi is not used": [manifest("PersistentVolume", csi={"driver": "d"})],
    "warning: Service web selects no pod": [service()],
    "warning: Service web leads nowhere from port 80": [
        service(ports=[{"port": 80, "targetPort": "http"}]),
        workload("Pod"),
    ],
    "warning: Deployment web cannot start: PersistentVolumeClaim default/data is missing": [
        workload("Deployment", **USES_CLAIM)
    ],
    "warning: CronJob web cannot start: persistentvolumeclaim/data names the PersistentVolume disk": [
        cron_job(job=workload("Job", **USES_CLAIM)),
        manifest("PersistentVolumeClaim", "data", **claim_spec(volumeName="disk")),
    ],
    "warning: Deployment web cannot start: Secret default/keys is missing": [
        with_env(secretKeyRef={"name": "keys", "key": "a"})
    ],
    "warning: Deployment web cannot start: ConfigMap default/settings has no key b": [
        with_env(configMapKeyRef={"name": "settings", "key": "b"}),
        SETTINGS,
    ],
    "warning: DaemonSet web cannot start on this machine": [
        workload("DaemonSet", pod={"nodeSelector": {"disk": "ssd"}})
    ],
    "warning: Pod web cannot start: one machine has no RuntimeClass": [
        workload("Pod", pod={"runtimeClassName": "kata"})
    ],
    "warning: Deployment web cannot have all of its pods: host port 80": [
        workload("Deployment", container={"ports": [{"containerPort": 80, "hostPort": 80}]}, replicas=2)
    ],
    "warning: metadata.annotations[io.podman.annotations.userns]: has an effect only in podman": [
        manifest("Pod", metadata={"annotations": {"io.podman.annotations.userns": "keep-id"}}, **template()["spec"])
    ],
}


@pytest.mark.parametrize("start", PROBLEMS)
def test_a_problem_is_named_once(start):
    assert [line[: len(start)] for line in said(*PROBLEMS[start])] == [start]


def test_what_is_there_or_optional_is_no_problem():
    optional = with_env(secretKeyRef={"name": "keys", "key": "a", "optional": True})
    assert said(optional, workload("StatefulSet", name="db", **USES_CLAIM), CLAIM, service()) == []


def test_an_error_in_a_template_has_its_line():
    text = (EXAMPLE / "web.yaml").read_text().replace("containerPort: 8080", "containerPort: 80800")
    [problem] = read_workloads(text.encode(), "web.yaml").problems
    assert "80800" in text.splitlines()[problem.line - 1]


def test_podmans_habits_work_with_a_warning_and_a_static_pod_gets_only_the_warning():
    mounts = [{"name": "v", "mountPath": "/data:Z"}, {"name": "v", "mountPath": "/seen:ro,z"}]
    container = {"volumeMounts": mounts, "securityContext": {"capabilities": {"drop": ["CAP_NET_RAW"]}}}
    pod = workload("Pod", container=container, pod={"volumes": [{"name": "v", "hostPath": {"path": "site"}}]})
    assert len(said(pod)) == len(read_manifests(as_text(pod).encode(), "pod.yaml").problems) == 3
    pod["spec"]["volumes"][0]["hostPath"]["path"] = "../other/./site"
    [spec] = [each["spec"] for each in read(pod)]
    assert spec["volumes"][0]["hostPath"]["path"] == "/other/site"
    assert spec["containers"][0]["securityContext"]["capabilities"] == {"drop": ["NET_RAW"]}
    assert spec["containers"][0]["volumeMounts"] == [
        {"name": "v", "mountPath": "/data"},
        {"name": "v", "readOnly": True, "mountPath": "/seen"},
    ]


def test_other_kinds_and_idle_helm_hooks_are_named_in_one_line(tmp_path, capsys):
    def hook(name, event):
        return workload("Job", name=name) | {"metadata": {"name": name, "annotations": {"helm.sh/hook": event}}}

    others = [("v1", "ServiceAccount"), ("policy/v1", "PodDisruptionBudget"), ("serving.knative.dev/v1", "Service")]
    (tmp_path / "a.yaml").write_text(as_text(*({"apiVersion": version, "kind": kind} for version, kind in others)))
    (tmp_path / "b.yaml").write_text(
        as_text(hook("t", "test-success"), hook("d", "pre-delete"), hook("m", "test, post-install"))
    )
    status, output, errors = check(capsys, tmp_path)
    assert (status, output) == (0, "Job default/m: ok, 1 pod at a time\n1 object, 0 errors, 1 warning\n")
    assert errors == (
        f"{tmp_path}: warning: not used on one machine: Helm's pre-delete hooks, Helm's test hooks, "
        "PodDisruptionBudget, Service of serving.knative.dev/v1, ServiceAccount\n"
    )


def test_which_files_of_a_directory_count(tmp_path, capsys):
    (tmp_path / "README.md").write_text("# Pods\n\nLike this:\n\n```\nkind: Pod\n```\n")
    (tmp_path / "image.tar").write_bytes(b"\0\xff" * 100)
    (tmp_path / "web.manifest").write_text("# The site\n---\n" + as_text(workload("Pod")))
    (tmp_path / "below").mkdir()
    (tmp_path / "below/db.yml").write_text(as_text(workload("StatefulSet", name="db")))
    (tmp_path / "below/loop").symlink_to(tmp_path)
    assert check(capsys, "--pods", tmp_path) == (
        0,
        "default/web\n",
        f"{tmp_path}/below: warning: is a subdirectory; add -R to read it\n",
    )
    assert check(capsys, "--pods", "-R", "-n", "shop", tmp_path) == (0, "shop/db-0\nshop/web\n", "")


def test_the_json_output_reads_as_the_same_objects(tmp_path, capsys):
    status, output, errors = check(capsys, "-o", "json", EXAMPLE)
    assert (status, errors, len(json.loads(output)["items"])) == (0, "", 6)
    (tmp_path / "again.json").write_text(output)
    assert check(capsys, "-o", "json", tmp_path) == (0, output, "")


def test_a_node_ignores_these_kinds_and_loads_none_of_their_code(capsys):
    status, output, errors = check(capsys, "--static-pods", EXAMPLE / "db.yaml")
    assert (status, "no pod" in output, "a StatefulSet needs a cluster" in errors) == (0, True, True)
    modules = "podwright.cli.kubelet, podwright.app.kubelet, podwright.app.cluster, podwright.sources.files"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if name.startswith(("podwright.machine", "podwright.workloads", "dns."))] == []


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield value, key
        yield from places(child)


WHOLE = [
    workload("Deployment", strategy={"rollingUpdate": {"maxSurge": "50%"}}, **USES_CLAIM),
    workload("StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim_spec()}]),
    cron_job(job=workload("Job", completions=2, completionMode="Indexed"), timeZone="Etc/UTC"),
    service(type="LoadBalancer", ports=[{"port": 80, "targetPort": "http"}], loadBalancerSourceRanges=["10.0.0.0/8"]),
    manifest("PersistentVolume", hostPath={"path": "/data"}, claimRef={"name": "data"}),
    CLAIM,
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(WHOLE),
    st.integers(0, 99),
    st.sampled_from([None, "", "x y", 0, -1, 1.5, True, [], [None], {}, {"a": []}]),
)
def test_any_wrong_value_is_either_named_or_can_be_planned(obj, place, value):
    obj = copy.deepcopy(obj)
    parent, key = (found := list(places(obj)))[place % len(found)]
    parent[key] = value
    reading = read_workloads(as_text(obj).encode(), "app.yaml")
    if reading.failed:
        assert all(problem.remedy for problem in reading.problems)
    else:
        obstacles(reading.manifests)
        World(obj).wait(60)
