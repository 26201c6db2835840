"""No device is given out twice, whatever is lost while the agent is down."""

import contextlib

from support import cluster, lab
from support.device_plugin import NODE_DIRECTORY, plugin_on_node
from support.resources import asking_for, identity


def test_a_pods_record_stands_in_and_without_one_the_devices_are_held_back(ns):
    resource = f"example.com/{ns.name}"

    @contextlib.contextmanager
    def plugin():
        with plugin_on_node("abc", resource=resource):
            lab.wait_for(lambda: cluster.node()["status"]["allocatable"].get(resource) == "3", "the devices")
            yield

    def create(name):
        ns.pod(name, containers=[asking_for(f"echo $DEVICES; {cluster.FOREVER}", limits={resource: "1"})])

    def device_of(name):
        ns.running(name)
        return lab.wait_for(lambda: ns.logs(name)).strip()

    def restart_with_emptied(*files):
        lab.run("lab-agent", "stop")
        lab.on_node("truncate", "-s", 0, NODE_DIRECTORY / "kubelet_internal_checkpoint", *files)
        lab.run("lab-agent", "start")

    with plugin():
        create("first")
        assert device_of("first") == "a"
    first = ns.running("first")
    restart_with_emptied()
    with plugin():
        create("second")
        assert device_of("second") == "b"
    restart_with_emptied(f"/var/lib/kubelet/pods/{first['metadata']['uid']}/podwright-devices.json")
    with plugin():
        create("third")
        assert f"pod {ns.name}/first may be using" in ns.event("third", "FailedDeviceAllocation")["message"]
        assert identity(ns.running("first")) == identity(first)
        ns.delete("pods", "first")
        assert device_of("third") == "a"
