"""What the tests of `podwright run` and of the installed service share."""

import contextlib
import http.client
import json
import sys
import threading
from pathlib import Path

from support import lab

EXAMPLE = Path(__file__).parents[2] / "examples/visits"
IMAGE = "podwright.local/visits:1"
NODE_PORT = 30080


def machine():
    """Everything that a run could leave behind or change."""
    cgroups = [str(path) for path in Path("/sys/fs/cgroup").glob("*/podwright*")]
    files = [*Path("/var/lib").glob("podwright/**/*"), *Path("/run").glob("podwright/*"), *Path("/run").glob("netns/*")]
    processes = [line.split(None, 2) for line in lab.run("ps", "-eo", "stat,pid,comm").splitlines()]
    return {
        "links": lab.run("ip", "-brief", "link").split(),
        "rules": [lab.run("iptables", "-t", table, "-S") for table in ("nat", "filter")],
        "mounts": Path("/proc/self/mounts").read_text(),
        "forwarding": Path("/proc/sys/net/ipv4/ip_forward").read_text(),
        "daemons": sorted(pid for state, pid, name in processes if "containerd" in name and state[0] != "Z"),
        "cgroups": cgroups,
        "files": files,
    }


def example_image(directory):
    lab.run(sys.executable, EXAMPLE / "make_image.py", archive := directory / "visits.tar")
    return archive


def web_with(old, new):
    text = (EXAMPLE / "web.yaml").read_text()
    assert old in text
    return text.replace(old, new)


def items(listing):
    return {each["metadata"]["name"]: each for each in json.loads(listing)["items"]}


def visit(address="127.0.0.1", port=NODE_PORT):
    """The example's greeting, count and pod. Raises AssertionError if the request is lost."""
    try:
        with contextlib.closing(http.client.HTTPConnection(address, port, timeout=lab.PATIENCE_S)) as connection:
            connection.request("GET", "/")
            response = connection.getresponse()
            text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        raise AssertionError(repr(error)) from None
    words = text.split()
    assert response.status == 200 and len(words) == 6, text
    return words[0].rstrip(","), int(words[2].rstrip(".")), words[5].rstrip(".")


@contextlib.contextmanager
def visiting(address="127.0.0.1", pause_s=0.02):
    """Visit the example while the block runs, and give the list of answers. No request may be lost."""
    answers, lost, over = [], [], threading.Event()

    def keep_visiting():
        while not over.wait(pause_s):
            try:
                answers.append(visit(address))
            except AssertionError as error:
                lost.append(error)

    (thread := threading.Thread(target=keep_visiting)).start()
    try:
        lab.wait_for(lambda: answers or lost, "a first answer")
        yield answers
    finally:
        over.set()
        thread.join()
    assert not lost, f"{len(lost)} requests were lost and {len(answers)} answered: {lost[:5]}"
