"""Finding the kubelet's flags wherever its unit keeps them, or stopping."""

import re

import pytest

from podwright.cli import install, uninstall, upgrade
from podwright.model.errors import PodwrightError
from podwright.upgrade.units import own_program
from support.node_files import CONFIG, DROP_IN, HEAD, UNIT, snapshot

MINE = "etc/systemd/system/kubelet.service.d/20-mine.conf"
OURS = "etc/systemd/system/kubelet.service.d/zz-podwright.conf"
SCRIPT = '#!/bin/sh\nexec /opt/real/kubelet --log-dir=/a "$@"\n'
BINARY = b"\x7fELF\0"
KUBELET = BINARY + b"path\tk8s.io/kubernetes/cmd/kubelet\n"
RETIRED = "KUBELET_EXTRA_ARGS=--log-dir=/a\n"


def starts(command, more=""):
    return {MINE: f"[Service]\n{more}\nExecStart=\nExecStart={command}\n"}


def lay_out(node, files):
    """A value that begins with an arrow is a link, and None removes the file."""
    for name, content in files.items():
        if content is None or (isinstance(content, str) and content.startswith("-> ")):
            (node.root / name).unlink(missing_ok=True)
            if content:
                (node.root / name).parent.mkdir(parents=True, exist_ok=True)
                (node.root / name).symlink_to(content.removeprefix("-> "))
        else:
            node.write({name: content})


HIDDEN = {
    "a script": (starts("/opt/go.sh") | {"opt/go.sh": SCRIPT}, "20-mine.conf:4: /opt/go.sh is a script"),
    "a script that the copy lacks": (starts("/opt/kubelet-wrapper --v=2"), "/opt/kubelet-wrapper is not a kubelet"),
    "a script named kubelet": ({"usr/bin/kubelet": SCRIPT}, "/usr/bin/kubelet is a script"),
    "one that is found on the path": (starts("kubelet") | {"usr/local/bin/kubelet": SCRIPT}, "local/bin/kubelet is a"),
    "a link to a script": ({"usr/bin/kubelet": "-> /opt/go", "opt/go": SCRIPT}, "a link to /opt/go, is a script"),
    "a link to a launcher": ({"usr/bin/kubelet": "-> snap", "usr/bin/snap": BINARY}, "/usr/bin/snap, is not a"),
    "a shell": (starts("/bin/sh -c 'exec /usr/bin/kubelet --log-dir=/a'"), "/bin/sh is not a kubelet"),
    "env": (starts("/usr/bin/env A=1 kubelet") | {"usr/bin/env": BINARY}, "/usr/bin/env is not a kubelet"),
    "nice": (starts("-/usr/bin/nice -n -5 /usr/bin/kubelet"), "/usr/bin/nice is not a kubelet"),
    "a container": (starts("/usr/bin/docker run --rm node kubelet"), "/usr/bin/docker is not a kubelet"),
    "another root": (starts("/usr/bin/kubelet", "RootDirectory=/srv/node"), "with RootDirectory"),
    "systemd's environment": (starts("/usr/bin/kubelet $ARGS", "PassEnvironment=ARGS"), "$ARGS comes from systemd"),
    "a specifier in an environment file": ({MINE: "[Service]\nEnvironmentFile=-/etc/%H.env\n"}, "has a specifier"),
    "a specifier in --config": (starts("/usr/bin/kubelet --config=/etc/%H.yaml"), "/etc/%H.yaml means"),
    "an environment file that is needed": ({MINE: "[Service]\nEnvironmentFile=/etc/a.env\n"}, "it is not there"),
    "a unit of another name": (
        {UNIT: None, DROP_IN: None, "etc/systemd/system/node.service": "[Service]\nExecStart=/opt/kubelet -v2\n"},
        "node.service starts the kubelet",
    ),
}


@pytest.mark.parametrize("command, main", [("apply", upgrade.main), ("", install.main)], ids=["upgrade", "install"])
@pytest.mark.parametrize("files, expected", HIDDEN.values(), ids=list(HIDDEN))
def test_flags_that_cannot_be_seen_stop_it_before_anything_is_run_or_written(node, command, main, files, expected):
    lay_out(node, files)
    before = snapshot(node.root)
    with pytest.raises(PodwrightError, match=re.escape(expected)):
        node.run(command, main)
    assert snapshot(node.root) == before


FOUND = {  # In the file named last, a flag or gate has to go.
    "a link to a version": {"usr/bin/kubelet": "-> kubelet-v1.27.3", "etc/default/kubelet": RETIRED},
    "a kubelet of another name": {"opt/agent": KUBELET} | starts("/opt/agent --log-dir=/a"),
    "a name for the process": starts("@/usr/bin/kubelet node --log-dir=/a"),
    "a wildcard": {MINE: "[Service]\nEnvironmentFile=/etc/k*/*.env\n", "etc/k.d/10.env": RETIRED},
    "a drop-in of every service": {"etc/systemd/system/service.d/a.conf": f"[Service]\nEnvironment={RETIRED}"},
    "a drop-in of the unit behind an alias": {
        "usr/lib/systemd/system/node.service": "[Service]\n",
        UNIT: "-> node.service",
        "etc/systemd/system/node.service.d/a.conf": f"[Service]\nEnvironment={RETIRED}",
    },
    "a relative --config": starts("/usr/bin/kubelet --config=config.yaml", "WorkingDirectory=/var/lib/kubelet")
    | {CONFIG: f"{HEAD}featureGates: {{CSIMigration: true}}\n"},
}


@pytest.mark.parametrize("files", FOUND.values(), ids=list(FOUND))
def test_flags_are_found(node, files):
    lay_out(node, files)
    plan = node.plan("--to 1.27")
    assert ([change["path"] for change in plan["changes"]], plan["errors"]) == ([f"/{list(files)[-1]}"], [])


def test_a_file_that_is_made_at_each_boot_is_not_edited(node):
    node.write({MINE: "[Service]\nEnvironmentFile=/run/node.env\n", "run/node.env": RETIRED})
    assert "/run/node.env needs a change" in node.plan("--to 1.27")["errors"][0]


def test_install_keeps_the_prefixes_that_still_apply(node):
    node.write(starts("+@/usr/bin/kubelet node --v=2"))
    node.run("", install.main)
    assert node.read(OURS).endswith(f"ExecStart=+{own_program()} --v=2\n")


def test_uninstall_gives_the_node_back_to_a_script(node):
    node.run("", install.main)
    node.write({"usr/bin/kubelet": SCRIPT})
    node.run("", uninstall.main)
    assert not (node.root / OURS).exists()
