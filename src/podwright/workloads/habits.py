"""What manifests made for podman mean, turned into Kubernetes' terms. Each change warns, as a cluster makes none."""

import os
from pathlib import Path

from podwright.manifests.container_checks import MOUNT_OPTIONS
from podwright.manifests.problems import Site
from podwright.manifests.schema import walk
from podwright.model.objects import Obj
from podwright.model.text import quoted

_ANNOTATIONS = ("io.podman.annotations.", "io.containers.", "volume.podman.io/", "bind-mount-options")


def translate_pod(directory: Path, pod: Obj, site: Site) -> None:
    """Change a decoded pod in place. A relative hostPath is taken from `directory`."""
    for struct, part, at in walk("Pod", pod, site):
        if struct == "Capabilities":
            _capabilities(part, at)
        elif struct == "VolumeMount":
            _mount(part, at)
        elif struct == "HostPathVolumeSource":
            anchor_path(directory, part)


def anchor_path(directory: Path, source: Obj) -> None:
    if (path := source.get("path")) and not path.startswith("/"):
        source["path"] = os.path.normpath(directory / path)


def warn_of_annotations(metadata: Obj, site: Site) -> None:
    for key in metadata.get("annotations", ()):
        if key.startswith(_ANNOTATIONS):
            (site / "annotations" / key).warn("has an effect only in podman", "use the field that does the same")


def _capabilities(capabilities: Obj, site: Site) -> None:
    for side, names in capabilities.items():
        for index, name in enumerate(names):
            if name.upper().startswith("CAP_"):
                names[index] = name[len("CAP_") :]
                message = f"{quoted(name)} is read as {quoted(names[index])}, but has no effect in a cluster"
                (site / side / index).warn(message, "leave out CAP_")


def _mount(mount: Obj, site: Site) -> None:
    if match := MOUNT_OPTIONS.search(mount.get("mountPath", "")):
        mount["mountPath"] = match.string[: match.start()]
        message, remedy = f"the volume is mounted at {quoted(mount['mountPath'])}", f"remove {match[0]}"
        options = set(match[1].split(","))
        if "ro" in options:
            mount["readOnly"] = True
            message, remedy = f"{message} read-only", f"{remedy} and add readOnly: true"
        if options - {"ro", "rw"}:
            message += ", and its label and owner are left as they are"
        (site / "mountPath").warn(message, f"{remedy}, which a cluster takes as part of the name")
