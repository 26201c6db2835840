import codecs
import dataclasses
import json
import re
import shlex
from fractions import Fraction
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies

from podwright.config.knowledge import knowledge
from podwright.config.load import load_settings
from podwright.config.settings import Level, Settings, ShutdownStage, Taint, Threshold
from podwright.model.errors import ConfigError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "config"
HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


@pytest.fixture
def load(tmp_path):
    def load(flags="", config=None, drop_ins=None):
        argv = shlex.split(flags)
        if config is not None:
            data = config if isinstance(config, bytes) else (HEAD + config).encode()
            (tmp_path / "config.yaml").write_bytes(data)
            argv.append(f"--config={tmp_path}/config.yaml")
        for name, text in (drop_ins or {}).items():
            (tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "d" / name).write_text(HEAD + text)
            argv.append(f"--config-dir={tmp_path}/d")
        return load_settings(argv)

    return load


def changed(loaded):
    """The settings that differ from the defaults."""
    default = Settings()
    names = (field.name for field in dataclasses.fields(Settings) if field.name not in ("configz", "flagz"))
    return {name: getattr(loaded, name) for name in names if getattr(loaded, name) != getattr(default, name)}


FLAGS = {
    "--max-pods 5": {"max_pods": 5},
    "--max_pods=0x10": {"max_pods": 16},
    "--max-pods=0_17 --pods-per-core=0b11 --port=+1_000 --healthz-port=0o17": {
        "max_pods": 15,
        "pods_per_core": 3,
        "port": 1000,
        "healthz_port": 15,
    },
    "-v=010": {"verbosity": 10},
    "--pod-max-pids=-9223372036854775808": {"pod_pids_limit": -(2**63)},
    "--anonymous-auth=T --fail-swap-on=0 --version=F --help=false": {"anonymous_auth": True, "fail_swap_on": False},
    "--file-check-frequency=+.5m1.s": {"file_check_frequency_s": 31},
    "--address= --healthz-bind-address=::1 --healthz-bind-address=": {"healthz_bind_address": "::1"},
    "--address=010.0.0.01 --node-ip=::ffff:10.0.0.1": {"address": "10.0.0.1", "node_ips": ("10.0.0.1",)},
    "--pod-cidr=010.088.0.0/024": {"pod_cidr": "10.88.0.0/24"},
    "'--cluster-dns=\"10.0.0.1\",::1'": {"cluster_dns": ("10.0.0.1", "::1")},
    "--node-labels='tier=,gpu,, zone = a '": {"node_labels": {"tier": "", "gpu": "", "zone": "a"}},
    "--reserved-cpus=+1-+2,07": {"reserved_system_cpus": {1, 2, 7}},
    "'--eviction-hard= pid.available < +1e1%%,' --eviction-minimum-reclaim=pid.available=150.%": {
        "eviction_hard": (Threshold("pid.available", Level(share=Fraction(1, 10)), 0, Level(share=Fraction(3, 2))),)
    },
    "--max-pods=1 --max-pods=2": {"max_pods": 2},
    "--oom-score-adj -500": {"oom_score_adj": -500},
    "-v 2": {"verbosity": 2},
    "-v=3": {"verbosity": 3},
    "-v4": {"verbosity": 4},
    "--v 5": {"verbosity": 5},
    "--anonymous-auth --fail-swap-on=False ''": {"anonymous_auth": True, "fail_swap_on": False},
    "--cluster-dns=10.0.0.1,10.0.0.2 --cluster-dns ::1": {"cluster_dns": ("10.0.0.1", "10.0.0.2", "::1")},
    "--node-ip=10.0.0.1 --node-ip=10.0.0.2,fd00::2": {"node_ips": ("10.0.0.2", "fd00::2")},
    "--node-labels=a=1,b= --node-labels node.kubernetes.io/c=3": {
        "node_labels": {"a": "1", "b": "", "node.kubernetes.io/c": "3"}
    },
    "--node-labels= --root-dir= --cloud-provider= --register-with-taints=": {},
    "--register-with-taints=a=b:NoSchedule,c:NoExecute": {
        "register_with_taints": (Taint("a", "b", "NoSchedule"), Taint("c", "", "NoExecute"))
    },
    "--manifest-url-header=a:1,b:2 --manifest-url-header a:3": {
        "static_pod_url_header": {"a": ("1", "3"), "b": ("2",)}
    },
    "--kube-reserved=cpu=250m,memory=1Gi": {"kube_reserved": {"cpu": 250, "memory": 2**30}},
    "--reserved-cpus=0-2,5": {"reserved_system_cpus": {0, 1, 2, 5}},
    "--hostname-override=Node-A": {"hostname_override": "Node-A", "node_name": "node-a"},
    "--container-runtime-endpoint=/run/a.sock": {"container_runtime_endpoint": "unix:///run/a.sock"},
    "--image-service-endpoint=unix://unix:///a.sock": {"image_service_endpoint": "unix:///a.sock"},
    "--resolv-conf=": {"resolv_conf": None},
    "--eviction-hard=": {"eviction_hard": ()},
    "'--eviction-hard=memory.available<1Ki,nodefs.available<0%'": {
        "eviction_hard": (Threshold("memory.available", Level(1024)),)
    },
    "--enforce-node-allocatable=none": {"enforce_node_allocatable": ()},
    "--serialize-image-pulls=false": {"serialize_image_pulls": False, "max_parallel_image_pulls": None},
    "--image-keep=a,b --image-keep '*/pause:*'": {"image_keep": ("a,b", "*/pause:*")},
    "--runtime-events=false --stats-provider=cri": {"runtime_events": False, "stats_provider": "cri"},
}


@pytest.mark.parametrize("flags, expected", FLAGS.items(), ids=list(FLAGS))
def test_flags(load, flags, expected):
    loaded, warnings = load(flags, config="")
    assert (changed(loaded), warnings) == (expected, [])


FILES = {
    "zero means the default": ("maxPods: 0\nsyncFrequency: 0s\ncgroupDriver: ''\nclusterDNS:\n", {}),
    "except where Go has a pointer": (
        "healthzPort: 0\nresolvConf: ''\n",
        {"healthz_port": 0, "resolv_conf": None},
    ),
    "no hard thresholds": ("evictionHard: {}\n", {"eviction_hard": ()}),
    "an update frequency sets the report frequency": (
        "nodeStatusUpdateFrequency: 4s\n",
        {"node_status_update_frequency_s": 4, "node_status_report_frequency_s": 4},
    ),
    "parallel pulls end serial pulls": (
        "maxParallelImagePulls: 3\n",
        {"max_parallel_image_pulls": 3, "serialize_image_pulls": False},
    ),
    "a soft threshold joins its three mappings": (
        "evictionHard: {}\nevictionSoft: {pid.available: 7.5%}\n"
        "evictionSoftGracePeriod: {pid.available: 1m30s}\n"
        "evictionMinimumReclaim: {pid.available: 10}\n",
        {
            "eviction_hard": (),
            "eviction_soft": (Threshold("pid.available", Level(share=Fraction(3, 40)), 90, Level(10)),),
        },
    ),
    "shutdown stages": (
        "shutdownGracePeriodByPodPriority: [{priority: 9, shutdownGracePeriodSeconds: 5}]\n",
        {"shutdown_grace_period_by_pod_priority": (ShutdownStage(9, 5),)},
    ),
    "anchors and merges": (
        "kubeReserved: &r {cpu: 1}\nsystemReserved: {<<: *r, pid: 9}\n",
        {"kube_reserved": {"cpu": 1000}, "system_reserved": {"cpu": 1000, "pid": 9}},
    ),
    "Kubernetes' scalars": (
        "failSwapOn: n\nmaxPods: 1e2\npodsPerCore: 0o14\nport: 1_000\nproviderID: 12:30\nclusterDomain: 2025-01-31\n",
        {
            "fail_swap_on": False,
            "max_pods": 100,
            "pods_per_core": 12,
            "port": 1000,
            "provider_id": "12:30",
            "cluster_domain": "2025-01-31",
        },
    ),
    "null in a mapping is the zero value": (
        "featureGates: {MemoryQoS: }\nstaticPodURLHeader: {a: }\n",
        {"feature_gates": {"MemoryQoS": False}, "static_pod_url_header": {"a": ()}},
    ),
    "the kind in any letter case": (HEAD.replace("kind", "Kind").replace("api", "API").encode(), {}),
    "what podwright does anyway": ("kernelMemcgNotification: true\nenableProfilingHandler: false\n", {}),
}


@pytest.mark.parametrize("config, expected", FILES.values(), ids=list(FILES))
def test_files(load, config, expected):
    loaded, warnings = load(config=config)
    assert (changed(loaded), warnings) == (expected, [])


def test_without_a_file_the_legacy_defaults_hold_but_nobody_gets_in_unasked(load):
    assert changed(load()[0]) == {"authentication_webhook": False, "authorization_mode": "AlwaysAllow"}


def test_configz_fed_back_gives_the_same_settings(load):
    first, _ = load("--max-pods=7 --cluster-dns=10.0.0.1", config="")
    again, warnings = load(config=json.dumps(first.configz).encode())
    assert (again, warnings) == (first, [])


def test_configz_hides_credentials(load):
    loaded, _ = load("--manifest-url=http://u:secret@host/a?token=secret --manifest-url-header=Auth:secret")
    assert "secret" not in json.dumps(loaded.configz)
    assert loaded.configz["staticPodURL"] == "http://host/a"


def test_drop_ins_merge_in_name_order_and_flags_win(load, tmp_path):
    loaded, warnings = load(
        "--port=3 --kube-reserved=pid=1 --feature-gates=RotateKubeletServerCertificate=true",
        config="port: 1\nmaxPods: 1\npodsPerCore: 4\nclusterDNS: [10.0.0.1]\nkubeReserved: {cpu: 1}\n"
        "systemReserved: {cpu: 1, pid: 2}\nfeatureGates: {NodeSwap: true}\nstaticPodPath: pods\n",
        drop_ins={
            "20-b.conf": "maxPods: 20\nport: 2\npodsPerCore: null\nsystemReserved: {memory: 3, pid: null}\n",
            "10/a.conf": "maxPods: 10\nclusterDNS: [10.0.0.2]\nevictionHard: {memory.available: 1}\n",
            "30-c.conf.bak": "maxPods: 30\n",
        },
    )
    differences = changed(loaded)
    hard = {threshold.signal: threshold.level for threshold in differences.pop("eviction_hard")}
    assert (len(hard), hard["memory.available"], warnings) == (5, Level(1), [])
    assert differences == {
        "port": 3,
        "max_pods": 20,
        "cluster_dns": ("10.0.0.2",),
        "kube_reserved": {"pid": 1},
        "system_reserved": {"cpu": 1000, "memory": 3},
        "feature_gates": {"NodeSwap": True, "RotateKubeletServerCertificate": True},
        "static_pod_path": tmp_path / "pods",
    }


@pytest.mark.parametrize("merge, count", [("false", 1), ("true", 5)])
def test_one_hard_threshold_drops_the_others_unless_merged(load, merge, count):
    loaded, _ = load(config=f"evictionHard: {{memory.available: 1Gi}}\nmergeDefaultEvictionSettings: {merge}\n")
    assert len(loaded.eviction_hard) == count


SAVED = {
    "as written": lambda text: text.encode(),
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "document markers": lambda text: f"# é\n---\n{text}---\n".encode(),
    "JSON with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
}


@pytest.mark.parametrize("version", ["1.23", "1.34"])
@pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))
def test_kubeadms_file_loads_without_a_warning_however_saved(load, version, save):
    loaded, warnings = load(config=save((FIXTURES / f"kubeadm-{version}.yaml").read_text()))
    assert warnings == []
    assert changed(loaded) == {
        "cgroup_driver": "systemd",
        "client_ca_file": Path("/etc/kubernetes/pki/ca.crt"),
        "cluster_dns": ("10.96.0.10",),
        "cluster_domain": "cluster.local",
        "rotate_certificates": True,
        "static_pod_path": Path("/etc/kubernetes/manifests"),
    }


WARNINGS = [
    ("--network-plugin cni --network-plugin=cni", None, "--network-plugin was removed in Kubernetes 1.24"),
    ("--logtostderr --max-pods=1", None, "--logtostderr was removed in Kubernetes 1.26"),
    ("--iptables-drop-bit=3", None, "--iptables-drop-bit was removed in Kubernetes 1.31"),
    ("--pod-infra-container-image=pause", None, "removed in Kubernetes 1.35"),
    ("--qos-reserved=memory=50%", None, "--qos-reserved has no effect"),
    ("--storage-driver-password=secret", None, "--storage-driver-password was removed in Kubernetes 1.37"),
    ("--feature-gates=SidecarContainers=false", None, "SidecarContainers=false has no effect"),
    ("--feature-gates=UserNamespacesHostNetworkSupport=true", None, "A pod that needs this is rejected"),
    ("--feature-gates=KubeletPSI=false", None, "KubeletPSI=false has no effect in podwright. The feature is always on"),
    ("--feature-gates=ContainerRestartRules=false", None, "has no effect in podwright. The feature is always on"),
    ("--feature-gates=JobManagedBy=true", None, "JobManagedBy=true has no effect"),
    ("--feature-gates=AllBeta=false", None, "AllBeta=false has no effect"),
    ("--feature-gates=NodeSwapp=true", None, "Did you mean NodeSwap?"),
    ("--feature-gates=CSIMigration=true", None, "CSIMigration was removed in Kubernetes 1.27"),
    ("--enable-controller-attach-detach=false", None, "never attaches"),
    ("--tls-min-version=VersionTLS10", None, "Nothing older than TLS 1.2"),
    ("", "maxpods: 3\n", "config.yaml:3: maxpods is not a KubeletConfiguration field.*Did you mean maxPods?"),
    ("", "authorization:\n  mod: x\n", "config.yaml:4: authorization.mod is not"),
    ("", "authorization.mode: AlwaysAllow\n", "config.yaml:3: 'authorization.mode' is not"),
    ("", "port: 1\nport: 2\n", "config.yaml:4: .port. is also set on line 3"),
    ("--experimental-mounter-path=secret", None, "--experimental-mounter-path has no effect"),
    ("--exit-on-lock-contention", None, "no effect without a lock. Add --lock-file"),
    ("--feature-gates=QOSReserved=true", None, "QOSReserved=true has no effect"),
    ("", "defaultPodSysctls: {kernel.sem: '1', vm.a: '1'}\n", "'vm.a' would affect the whole machine"),
    ("", "tracing: {endpoint: a, rate: 5}\n", "config.yaml:3: tracing: 'rate' is not one of"),
]


@pytest.mark.parametrize("flags, config, expected", WARNINGS)
def test_what_is_not_honoured_gets_one_warning(load, flags, config, expected):
    (warning,) = load(flags, config)[1]
    assert re.search(expected, warning)
    assert "secret" not in warning


PASSED_OVER = [
    ("--cluster-dns=dns,::1", "", {"cluster_dns": ("::1",)}, "--cluster-dns: 'dns' is not an IP address"),
    ("--node-ip=eth0", "", {}, "--node-ip: 'eth0' is not an IP address"),
    ("--register-with-taints=a:NoSchedule-", "", {}, "ends in '-'"),
    ("--register-with-taints=a-,b:NoExecute", "", {"register_with_taints": (Taint("b", "", "NoExecute"),)}, "ends in"),
    (
        "",
        "registerWithTaints: [{key: a, effect: NoExecute, operator: Exists}]\n",
        {"register_with_taints": (Taint("a", "", "NoExecute"),)},
        "config.yaml:3: registerWithTaints: 'operator' is not one of key",
    ),
    ("", "maxPods: 1\n---\nmaxPods: 2\n", {"max_pods": 1}, "config.yaml:5: only the first document is read"),
    ("", "maxPods: 1\n---\na: b: c\n", {"max_pods": 1}, "config.yaml:5: only the first document is read"),
    ("", "maxPods: 1\n<<: {maxPods: 2}\n", {"max_pods": 2}, "config.yaml:4: this merge replaces"),
]


@pytest.mark.parametrize("flags, config, expected, words", PASSED_OVER)
def test_what_go_passes_over_gets_a_warning_and_the_rest_is_used(load, flags, config, expected, words):
    loaded, (warning,) = load(flags, config)
    assert (changed(loaded), words in warning) == (expected, True), warning


@pytest.mark.parametrize(
    "text, expected",
    [
        ("maxpods: 3", {"max_pods": 3}),
        ("MaxPods: 3", {}),
        ("Authentication: {X509: {ClientCAFile: /a}}", {"client_ca_file": Path("/a")}),
    ],
)
def test_a_drop_ins_key_in_the_wrong_case_counts_where_it_does_in_go(load, text, expected):
    loaded, (warning,) = load(config="", drop_ins={"a.conf": text})
    assert changed(loaded) == expected
    assert ("is read as" if expected else "has no effect") in warning


def test_a_drop_in_with_the_wrong_ending_is_named(load):
    (warning,) = load(drop_ins={"pods.yaml": "maxPods: 3\n"})[1]
    assert "pods.yaml is not read" in warning


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
LISTED = "imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages\n"
REFUSALS = [
    ("--max-pod=3", None, "unknown flag '--max-pod'. Did you mean --max-pods?"),
    ("-max-pods=3", None, "two dashes"),
    ("--max-pods", None, "--max-pods needs a value"),
    ("--fail-swap-on false", None, "--FLAG=false"),
    ("--max-pods=many", None, "--max-pods: 'many' is not a whole number"),
    ("", "tlsCurvePreferences: [29, 29]\n", "config.yaml:3: tlsCurvePreferences: expected IANA's numbers"),
    ("", "tlsCurvePreferences: [4588]\n", "tlsCurvePreferences: podwright can serve none of these groups"),
    ("--port=70000", None, "--port: 70000 is too large"),
    ("--config=/nonexistent/config.yaml", None, "/nonexistent/config.yaml does not exist"),
    ("--config-dir=/nonexistent", None, "--config-dir: cannot list /nonexistent"),
    ("--eviction-hard=memory.available=1Gi", None, "NAME<VALUE"),
    ("--node-ip=10.0.0.1,10.0.0.2", None, "--node-ip: two addresses"),
    ("--node-labels=node-role.kubernetes.io/master=", None, "kubectl label node"),
    ("--register-with-taints=a=b", None, "--register-with-taints: a taint needs"),
    ("--cloud-provider=aws", None, "not one of external"),
    ("--container-runtime-endpoint=tcp://host:1", None, "not a Unix socket"),
    ("--reserved-cpus=0-999999999", None, "--reserved-cpus: '0-999999999' is not a CPU"),
    ("--cpu-manager-policy=static", None, "--cpu-manager-policy: static must leave a CPU"),
    ("--enforce-node-allocatable=kube-reserved", None, "set kubeReservedCgroup"),
    ("--allowed-unsafe-sysctls=vm.swappiness", None, "whole machine"),
    ("--tls-cert-file=a.crt", None, "set both"),
    ("", "\nfileCheckFrequency: 30\n", "config.yaml:4: fileCheckFrequency: '30' is not a duration"),
    ("", "failSwapOn: 'no'\n", "config.yaml:3: failSwapOn: expected true or false"),
    ("", "cgroupDriver: sytemd\n", "Did you mean systemd?"),
    ("", "evictionHard: {memory.available: 120%}\n", "config.yaml:3: evictionHard: memory.available: '120%'"),
    ("", "evictionHard: {memory.availble: 1Gi}\n", "Did you mean memory.available?"),
    ("", "evictionSoft: {memory.available: 1Gi}\n", "add one to evictionSoftGracePeriod"),
    ("", "kubeReserved: {memory: -1Gi}\n", "config.yaml:3: kubeReserved: memory is negative"),
    ("", "systemReserved: {gpu: 1}\n", "'gpu' is not one of cpu"),
    ("", "imageGCHighThresholdPercent: 50\n", "config.yaml:3: imageGCHighThresholdPercent: 50 is not above"),
    ("", "authentication: true\n", "config.yaml:3: authentication: expected a block"),
    ("", "port: 1\n\tmaxPods: 2\n", "config.yaml:4: the file is not valid YAML"),
    ("", "maxPods: {{ pods }}\n", "config.yaml:3: the file has a key that is not text"),
    ("", "port:\xa01\nmaxPods: 2\n", "no-break spaces"),
    ("--pod-max-pids=9223372036854775808", None, "does not fit in 64 bits"),
    (f"--node-labels={'a' * 64}", None, "63 after it"),
    (f"--kube-reserved=memory={'1' * 65}", None, "longer than 64 characters"),
    ("", BOMB, "over 100,000 values"),
    ("", "a: &a [*a]\n", "anchor is not complete"),
    ("", "a: " + "[" * 600, "over 64 levels"),
    ("", "#" * 2**20, "over 1024 KiB"),
    ("", HEAD.replace(" ", "\xa0").encode(), "replace the no-break spaces"),
    ("", b"", "config.yaml:1: the file is empty"),
    ("", b"a: 1\n# \xe9\n", "config.yaml:2: the file is not valid UTF-8"),
    ("", b"apiVersion: v1\nkind: Pod\n", "config.yaml:2: this is not a kubelet's configuration"),
    ("", "userNamespaces: {idsPerPod: 100000}\n", "it is not a multiple of 65536"),
    ("", "memoryThrottlingFactor: 90\n", "expected a number above 0 and at most 1"),
    ("--feature-gates=MemoryQoS=false", "memoryReservationPolicy: TieredReservation\n", "with MemoryQoS=false"),
    ("", "preloadedImagesVerificationAllowlist: [a.b/c]\n", "NeverVerifyPreloadedImages has no list"),
    *(
        ("", f"{LISTED}preloadedImagesVerificationAllowlist: ['{each}']\n", f"'{each}' is not a repository")
        for each in ("a.b/c:1", "a.b/c*", "*.b/*", "/*", " a.b/c")
    ),
    ("--feature-gates=KubeletEnsureSecretPulledImages=false", LISTED, "nothing is verified"),
]


@pytest.mark.parametrize("flags, config, expected", REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusals_name_the_setting_and_the_remedy(load, flags, config, expected):
    with pytest.raises(ConfigError, match=re.escape(expected)):
        load(flags, config)


WORDS = strategies.sampled_from(["", "0", "-1", "1s", "5%", "a=b", "a<1", '"', "none", "memory.available", "\0"])
VALUES = strategies.recursive(
    strategies.none() | strategies.booleans() | strategies.integers() | strategies.floats() | WORDS,
    lambda inner: strategies.lists(inner, max_size=2) | strategies.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


def test_no_value_of_any_field_ends_in_a_traceback(load):
    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(strategies.sampled_from(sorted(knowledge().fields)), VALUES)
    def check(name, value):
        for key in reversed(name.split(".")):
            value = {key: value}
        try:
            load(config=yaml.safe_dump(value))
        except ConfigError as error:
            assert "config.yaml:" in str(error) or "(by default)" in str(error)

    check()


@pytest.mark.parametrize("flag", ["-h", "-hv2", "--help=1"])
def test_help_names_every_current_flag(capsys, flag):
    with pytest.raises(SystemExit, match="0"):
        load_settings([flag])
    named = set(re.findall(r"--([\w-]+)", capsys.readouterr().out))
    assert named >= {name for name, flag in knowledge().flags.items() if flag.ours or flag.exists_in(34)}
