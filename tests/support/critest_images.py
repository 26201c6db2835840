"""Stand-ins, made of busybox, for the images that critest pulls from registry.k8s.io and gcr.io."""

import shutil
from pathlib import Path

from podwright.host.image_archive import Directory, with_libraries
from support import lab

HOSTS = ("registry.k8s.io", "gcr.io", "k8s.gcr.io")


def web_server(directory, name, port):
    """Its process is called `name`, and like nginx it has a PID file and "master process" in its arguments."""
    script = directory / f"{name}-{port}"
    script.write_text(
        f"#!/bin/sh\ntrap 'exit 0' TERM\necho $$ >/var/run/{name}.pid\necho {name} is up\n"
        f"busybox httpd -f -p {port} -h /www &\nwait\n"
    )
    script.chmod(0o755)
    files = {f"/opt/{name}": script, "/www/index.html": b"hello\n", "/var/run": Directory()}
    return {"files": files, "cmd": [f"/opt/{name}", "master process"]}


def effective_uid_printer(directory):
    """busybox would drop a set-user-ID bit, so this is the machine's `id`."""
    program = Path(shutil.copy(shutil.which("id"), directory))
    program.chmod(0o4755)
    return {"files": with_libraries(program, "/opt/id"), "cmd": ["sh", "-c", 'echo "Effective uid: $(/opt/id -u)"']}


def _toolbox(directory):
    """Debian's busybox lacks ipcs and pgrep. One case masks /bin/ls, so that is neither a link nor built into sh."""
    busybox, shell = Path(shutil.which("busybox")), directory / "shell"
    shell.write_bytes(busybox.read_bytes().replace(b"\0ls\0lsmod\0", b"\0lr\0lsmod\0"))  # Its sorted applet names.
    shell.chmod(0o755)
    pgrep = directory / "pgrep"
    pgrep.write_text('#!/bin/sh\nexec pidof "$@"\n')
    pgrep.chmod(0o755)
    files = with_libraries(Path(shutil.which("ipcs")), "/bin/ipcs")
    return {"files": {**files, "/bin/pgrep": pgrep, "/bin/ls": busybox, "/bin/sh": shell}}


def push_all(registry, directory):
    in_a_group = {
        "/etc/passwd": b"root:x:0:0::/root:/bin/sh\ndefault-user:x:1000:1000::/:/bin/sh\n",
        "/etc/group": b"root:x:0:\ndefault-user:x:1000:\ngroup-defined-in-image:x:50000:default-user\n",
    }
    tools = {
        "hostnet-nginx-amd64:latest": web_server(directory, "nginx", 12003),
        "test-image-predefined-group:latest": {"files": in_a_group, "user": "1000"},
        "test-image-user-uid:latest": {"user": "1002"},
        "test-image-user-username:latest": {"user": "www-data"},
        "test-image-user-uid-group:latest": {"user": "1003:1004"},
        "test-image-user-username-group:latest": {"user": "www-data:1004"},
        **{f"test-image-{name}": {} for name in ("latest:latest", "tag:test", "tag:all")},
        **{f"test-image-{number}:latest": {} for number in "123"},
    }
    e2e = {
        "busybox:1.29-2": _toolbox(directory),
        "nginx:1.14-2": web_server(directory, "nginx", 80),
        "httpd:2.4.39-4": web_server(directory, "httpd", 80),
        "nonewprivs:1.3": effective_uid_printer(directory),
    }
    for prefix, images in (("k8s-staging-cri-tools", tools), ("e2e-test-images", e2e)):
        for name, settings in images.items():
            registry.push_busybox(f"{prefix}/{name}", **settings)
    registry.push_busybox("pause:3.9")
    lab.busybox_archive(archive := directory / "tags.tar", "tags:1", {"/tags": b""})
    for tag in "123":
        registry.push(archive, f"k8s-staging-cri-tools/test-image-tags:{tag}")
