"""Stand-ins for the images of e2e.test and e2e_node.test, and a registry that answers for their hosts.

They are made of the machine's programs and of binaries in the caller's directory. Only their names are upstream's.
"""

import asyncio
import contextlib
import gzip
import hashlib
import json
import shutil
import tarfile
from pathlib import Path

from podwright.cri import methods
from podwright.host.image_archive import Directory, Symlink, busybox_files, with_libraries, write_image
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb
from support import critest_images, lab
from support.registry import running_registry

DEVICE_PLUGIN = "registry.k8s.io/e2e-test-images/sample-device-plugin:1.7"  # Both suites use it, and neither lists it.
# The time of day with milliseconds, which is all that the lifecycle cases ask of nmeter.
_NMETER = '#!/bin/bash\nnow=$EPOCHREALTIME\nprintf "%(%T)T.%.3s\\n" "${now%.*}" "${now#*.}"\n'
_SOCKET_PROXY = Path(__file__).with_name("socket_proxy.pl")  # The DRA cases reach their driver through it.
_ON_THE_NODE_FROM_THE_START = ("agnhost", "busybox", "pause")


@contextlib.contextmanager
def served(binaries, directory, more_names=(), *, pull_first=True):
    """While this lasts, the node can pull each image that e2e.test names, and `more_names`, if it has a stand-in.

    Each `docker save` archive in the directory `images` of `binaries` is served too, in place of a stand-in.
    """
    names = sorted({*lab.run(binaries / "e2e.test", "--list-images").split(), *more_names})
    stand_ins = _stand_ins(binaries, directory)
    archives = {}
    for number, name in enumerate(names):
        if settings := stand_ins.get(_short(name)):
            archives[name] = directory / f"image-{number}.tar"
            write_image(archives[name], name, **settings, env=[f"STAND_IN_FOR={name}"])  # So each has its own ID.
    for archive in sorted(binaries.glob("images/*.tar")):
        with tarfile.open(archive) as members:
            archives |= dict.fromkeys(json.load(members.extractfile("manifest.json"))[0]["RepoTags"], archive)
    with running_registry(directory) as registry:
        for name, archive in archives.items():
            registry.push(archive, name.partition("/")[2])
        for host in {name.partition("/")[0] for name in archives}:
            hosts = f"/etc/containerd/certs.d/{host}/hosts.toml"
            lab.on_node("install", "-D", "/dev/stdin", hosts, stdin=f'server = "http://{registry.address}"\n')
        if pull_first:
            asyncio.run(_pull(name for name in archives if _short(name) in _ON_THE_NODE_FROM_THE_START))
        yield sorted(archives)


def _short(name):
    return name.rpartition("/")[2].partition(":")[0]


async def _pull(names):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as runtime:
        for name in names:
            await runtime.call(methods.PULL_IMAGE, pb.PullImageRequest(image=pb.ImageSpec(image=name)))


def _stand_ins(binaries, directory):
    """The arguments of write_image, by the last part of an image's name."""
    base = _base(directory)
    pause = {"files": _programs(catatonit="/pause"), "entrypoint": ["/pause", "-P"], "user": "65535:65535"}
    write_image(directory / "pause.tar", "pause:testing", **pause)

    def on_base(files=None, cmd=("sh",), **settings):
        return {"files": {**base, **(files or {})}, "cmd": cmd, **settings}

    agnhost = {
        **with_libraries(binaries / "agnhost", "/agnhost"),
        **_programs(curl="/bin/curl", ss="/bin/ss", **{"nc.openbsd": "/bin/nc"}),
        **_as_agnhost_serves_it(directory / "pause.tar", "pause", "testing"),
        "/agnhost-2": Symlink("agnhost"),
        "/bin/agnhost": Symlink("/agnhost"),
        "/etc/passwd": base["/etc/passwd"] + b"user-defined-in-image:x:1000:1000::/:/bin/sh\n",
        "/etc/group": base["/etc/group"]
        + b"user-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n",
        **{f"/localhost.{kind}": Path(lab.env("LAB_PKI"), f"apiserver.{kind}").read_bytes() for kind in ("crt", "key")},
        "/uploads": Directory(),
    }
    stand_ins = {
        "agnhost": on_base(agnhost, ["pause"], entrypoint=["/agnhost"]),
        # One case wants the words of busybox's own shell from /bin/sh. Those that need bash look for `sh` on PATH.
        "busybox": on_base({"/bin/sh": Symlink("busybox"), "/usr/local/bin/sh": Symlink("/bin/bash")}),
        "glibc-dns-testing": on_base(_programs(hostname="/bin/hostname")),
        "hostpathplugin": on_base({**_programs(perl="/bin/perl"), "/hostpathplugin": _SOCKET_PROXY}),
        "ipc-utils": on_base(_programs(ipcs="/bin/ipcs", ipcmk="/bin/ipcmk", ipcrm="/bin/ipcrm")),
        "kitten": on_base(**_picture_server("kitten")),
        "nautilus": on_base(**_picture_server("nautilus")),
        "nginx": on_base(**critest_images.web_server(directory, "nginx", 80)),
        "nonewprivs": on_base(**critest_images.effective_uid_printer(directory)),
        "nonroot": on_base(user="1234"),
        "pause": pause,
        "perl": on_base(_programs(perl="/bin/perl")),
    }
    if (plugin := binaries / "sampledeviceplugin").exists():
        files = with_libraries(plugin, "/sampledeviceplugin")
        stand_ins["sample-device-plugin"] = on_base(files, [], entrypoint=["/sampledeviceplugin", "-alsologtostderr"])
    return stand_ins


def _base(directory):
    """bash is the shell: Debian's busybox drops variables with a dash in their names, and prefers its own applets."""
    nmeter = directory / "nmeter"
    nmeter.write_text(_NMETER)
    nmeter.chmod(0o755)
    return {
        **busybox_files(Path(shutil.which("busybox"))),
        **_programs(bash="/bin/bash", pgrep="/bin/pgrep"),
        "/bin/sh": Symlink("bash"),
        "/bin/pkill": Symlink("pgrep"),
        "/bin/nmeter": nmeter,
        "/usr/bin": Symlink("../bin"),
        "/etc/nsswitch.conf": b"hosts: files dns\n",
        "/var/run": Directory(),
    }


def _programs(**destinations):
    files = {}
    for command, destination in destinations.items():
        files |= with_libraries(Path(shutil.which(command)), destination)
    return files


def _picture_server(animal):
    """One case mounts this image's /etc, and looks for the name of the distribution that the real one is built on."""
    files = {
        "/data.json": json.dumps({"image": f"{animal}.jpg"}).encode(),
        "/etc/os-release": b"NAME='Stand-in for Alpine Linux'\n",
    }
    return {"files": files, "cmd": ["sh", "-c", "trap 'exit 0' TERM; httpd -f -p 80 -h / & wait"]}


def _as_agnhost_serves_it(archive, repository, tag):
    """The files from which `agnhost fake-registry-server` serves the image in `archive`."""
    files = {}

    def add(kind, media_type, content):
        digest = hashlib.sha256(content).hexdigest()
        files[f"/var/registry/{repository}/{kind}/sha256/{digest[:2]}/{digest}/data"] = content
        return {"mediaType": media_type, "size": len(content), "digest": f"sha256:{digest}"}

    with tarfile.open(archive) as members:
        (image,) = json.load(members.extractfile("manifest.json"))
        config, layer = (members.extractfile(name).read() for name in (image["Config"], *image["Layers"]))
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": add("blobs", "application/vnd.oci.image.config.v1+json", config),
        "layers": [add("blobs", "application/vnd.oci.image.layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    }
    digest = add("manifests", manifest["mediaType"], json.dumps(manifest).encode())["digest"]
    return {**files, f"/var/registry/{repository}/manifests/{tag}": digest.encode()}
