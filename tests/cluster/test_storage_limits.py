"""Limits on local storage, measured on real files."""

from support.cluster import FOREVER, container


def writing(path, mib, **fields):
    return [container(f"dd if=/dev/zero of={path} bs=1M count={mib}; {FOREVER}", **fields)]


def test_only_pods_past_their_limits_are_evicted(ns):
    volumes = [{"name": "scratch", "emptyDir": {"sizeLimit": "2Mi"}}]
    mounted = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
    ns.pod("within", containers=writing("/scratch/x", 1, **mounted), volumes=volumes)
    ns.running("within")
    ns.pod("volume", containers=writing("/scratch/x", 3, **mounted), volumes=volumes)
    ns.pod("layer", containers=writing("/x", 3, resources={"limits": {"ephemeral-storage": "2Mi"}}))
    ended = [ns.in_phase(name, "Failed")["status"] for name in ("volume", "layer")]
    assert [(each["reason"], each["message"]) for each in ended] == [
        ("Evicted", 'Usage of EmptyDir volume "scratch" exceeds the limit "2Mi". '),
        ("Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 2Mi. "),
    ]
    assert ns.get("pods", "within")["status"]["phase"] == "Running"
