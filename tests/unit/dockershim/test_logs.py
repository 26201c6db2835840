import json
import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.cri import methods as m
from podwright.dockershim.log_copy import LogCopy
from support.cri_contract import read_log, until

STEPS = ["line", "line", "part", "copy", "copy", "docker rotates", "kubelet rotates", "restart", "crash"]


def drain(copy):
    while copy.advance():
        pass


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(STEPS), max_size=30))
def test_no_order_of_rotations_and_restarts_loses_or_repeats_a_line(steps):
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "id-json.log"), Path(directory, "0.log")
        source.touch()
        copy, written, moment, generations = LogCopy(source, target), [], 0, 0
        for number, step in enumerate(steps):
            if step in ("line", "part"):  # The parts of a long line share its time.
                record = {"log": f"{number}" + "\n" * (step == "line"), "stream": "stdout", "time": f"t{moment}"}
                with source.open("a") as file:
                    print(json.dumps(record, separators=(",", ":")), file=file)
                written.append(str(number))
                moment += step == "line"
            elif step == "copy":
                drain(copy)
            elif step == "docker rotates":
                for older in range(generations, 0, -1):
                    os.rename(f"{source}.{older}", f"{source}.{older + 1}")
                source.rename(f"{source}.1")
                source.touch()
                generations += 1
            elif step == "kubelet rotates" and target.stat().st_size:
                target.rename(f"{target}.{number:03}")
                copy.reopen()
            elif step in ("restart", "crash"):
                copy.close()
                if step == "crash" and target.stat().st_size:
                    os.truncate(target, target.stat().st_size - 3)
                copy = LogCopy(source, target)
        drain(copy)
        copy.close()
        files = [*sorted(Path(directory).glob("0.log.*")), target]
        assert [text for path in files for _, text in read_log(path)] == written


async def test_a_log_is_followed_through_a_rotation_and_a_restart_of_the_shim(node, cri):
    container = await cri.run(await cri.sandbox(host_network=True), "echo one; sleep 600")
    path = (await cri.status(container)).log_path
    await until(lambda: read_log(path))
    os.rename(path, f"{path}.20250101-000000")
    await cri(m.REOPEN_CONTAINER_LOG, container_id=container)
    await node.stop_shim()
    node.docker.log(container, "stderr", "two\n")
    await node.start_shim()
    await until(lambda: read_log(path))
    node.docker.log(container, "stdout", "three\n")
    await until(lambda: read_log(path) == [("stderr", "two"), ("stdout", "three")])
    assert read_log(f"{path}.20250101-000000") == [("stdout", "one")]


async def test_a_log_that_cri_dockerd_linked_is_left_alone_until_its_first_rotation(node, cri):
    container = await cri.run(await cri.sandbox(host_network=True), "echo one; sleep 600")
    path, details = Path((await cri.status(container)).log_path), node.docker.containers[container]
    await node.stop_shim()
    del details["Config"]["Labels"]["io.podwright.created"]
    path.unlink(missing_ok=True)
    path.symlink_to(details["LogPath"])
    await node.start_shim()
    await cri.status(container)
    assert json.loads(path.read_text())["log"] == "one\n"
    path.rename(f"{path}.20250101-000000")
    await cri(m.REOPEN_CONTAINER_LOG, container_id=container)
    node.docker.log(container, "stdout", "two\n")
    await until(lambda: read_log(path) == [("stdout", "two")])
