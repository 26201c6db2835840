"""Stand-ins for the protocols of podwright.model.protocols, and a short way to write a pod."""

from podwright.model.pod import API, Pod


def make_pod(name="web", *, uid=None, source=API, metadata=None, status=None, **spec):
    spec.setdefault("containers", [{"name": "app", "image": "lab.local/busybox:1"}])
    metadata = {"name": name, "namespace": "default", "uid": uid or f"uid-{name}", **(metadata or {})}
    raw = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status or {}}
    return Pod(raw, source)


class RecordedEvents:
    def __init__(self):
        self.seen = []  # (pod name or "node", reason, message)

    def pod(self, pod, type, reason, message, container=None):
        self.seen.append((pod.name, reason, message))

    def node(self, type, reason, message):
        self.seen.append(("node", reason, message))

    def reasons(self):
        return [reason for _, reason, _ in self.seen]
