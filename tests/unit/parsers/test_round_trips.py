"""What is written reads back the same, however it is spelt and wherever it is cut."""

import asyncio
import io
import json
import tempfile
from pathlib import Path

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podwright.config.documents import parse_document
from podwright.config.load import load_settings
from podwright.dockershim import log_copy
from podwright.dockershim.hijack import Hijacked
from podwright.host.cgroup_usage import memory_usage
from podwright.host.cgroups import CgroupTree
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.model.image_names import ImageName, parse_image_name
from podwright.model.text import printable
from podwright.policy.expand import expand, references
from podwright.resources import checkpoints
from podwright.streams.exec_server import Client
from podwright.upgrade.draft import Change
from podwright.upgrade.journal import Journal
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.units import service_directives
from podwright.upgrade.variables import read_assignments
from podwright.upgrade.words import Source, split_words
from podwright.wire.deviceplugin_pb2 import ContainerAllocateResponse

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
names = st.text("abc012", min_size=1, max_size=3)
texts = st.text("a \t\"'\\$#;=%é\U0001f600", max_size=6)
int64s = st.integers(-(2**63), 2**63 - 1)
cpu_sets = st.frozensets(st.integers(0, 20), max_size=8)


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@seeded
@given(st.dictionaries(texts, st.none() | st.booleans() | int64s | texts | st.lists(texts), min_size=1))
def test_a_configuration_reads_the_same_as_yaml_and_as_json(tree):
    for text in yaml.safe_dump(tree), json.dumps(tree, indent="\t"), json.dumps(tree, ensure_ascii=False):
        assert parse_document(text, "a").plain() == tree


@seeded
@given(st.lists(st.tuples(names, names), min_size=1, max_size=5), st.sampled_from(["--node-labels", "--node_labels"]))
def test_a_mapping_flag_means_the_same_joined_repeated_or_in_two_words(pairs, flag):
    items = [f"{key}={value}" for key, value in pairs]
    repeated, two_words = [f"{flag}={item}" for item in items], [word for item in items for word in (flag, item)]
    for argv in [f"{flag}={','.join(items)}"], repeated, two_words:
        assert load_settings(argv)[0].node_labels == dict(pairs)


def escaped(text, special):
    return "".join("\\" * (char in special) + char for char in text)


def command(words):
    return " ".join(f'"{escaped(word, chr(34) + chr(92))}"' for word in words)


@seeded
@given(st.lists(texts, max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_words_survive_both_layers_of_an_environment_files_quotes(words, newline):
    source = Source("a", f'# "{newline}A="{escaped(command(words), chr(34) + chr(92) + "$")}"{newline}B=b')
    first, second = read_assignments(source)
    assert [word.text for word in split_words(source, first.chars)] == words
    assert (second.name, second.text) == ("B", "b")


@seeded
@given(st.lists(texts, max_size=4), st.sampled_from([" ", "\\\n", " \\\r\n# a comment\n\t"]))
def test_a_units_words_are_the_same_on_one_line_or_many(words, gap):
    source = Source("a", "[Unit]\nA=b\n[Service]\nExecStart=" + gap.join(command([word]) for word in words))
    (directive,) = service_directives(source)
    assert [word.text for word in split_words(source, directive.chars)] == words


@seeded
@given(st.sampled_from(["a.b", "localhost", "a:1", "[::1]:1"]), st.lists(names, min_size=1), names, st.booleans())
def test_an_image_name_gives_back_its_parts(registry, parts, tag, pinned):
    path, digest = "/".join(parts[:9]), f"sha256:{'a' * 64}" * pinned
    assert parse_image_name(f"{registry}/{path}:{tag}{'@' * pinned}{digest}") == ImageName(registry, path, tag, digest)


@seeded
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 5)), max_size=5))
def test_a_list_of_cpus_is_the_union_of_its_ranges(spans):
    cpus = parse_cpus(",".join(f"{first}-{first + more}" for first, more in spans))
    assert cpus == {cpu for first, more in spans for cpu in range(first, first + more + 1)}
    assert parse_cpus(format_cpus(cpus)) == cpus


@seeded
@given(cpu_sets, st.dictionaries(names, st.dictionaries(names, cpu_sets, max_size=2), max_size=2))
def test_a_cpu_checkpoint_reads_back(shared, exclusive):
    state = checkpoints.CpuState("static", shared, exclusive)
    assert checkpoints.decode_cpus(json.loads(json.dumps(checkpoints.encode_cpus(state)))) == state


@seeded
@given(st.lists(st.tuples(texts, st.dictionaries(st.integers(-1, 11), st.lists(texts, max_size=2))), max_size=2))
def test_a_device_checkpoint_reads_back(held):
    grants = [
        checkpoints.Grant("u", "c", "a/b", ids, ContainerAllocateResponse(envs={"A": text})) for text, ids in held
    ]
    state = checkpoints.DeviceState(grants, {"a/b": [text for text, _ in held]})
    assert checkpoints.decode_devices(json.loads(json.dumps(checkpoints.encode_devices(state)))) == state


@settings(seeded, max_examples=10)
@given(st.dictionaries(texts.map("/etc/\udcff{}".format), st.binary(max_size=5), max_size=3), texts)
def test_a_journal_entry_reads_back_even_with_names_that_are_not_utf_8(files, title):
    with tempfile.TemporaryDirectory() as root:
        journal = Journal(NodeRoot(Path(root)), "a")
        assert journal.begin(title, [Change(path, None, data) for path, data in files.items()]) == journal.latest()


@seeded
@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=9)), max_size=4), st.integers(1, 20))
def test_dockers_frames_survive_being_cut_anywhere(frames, size):
    data = b"".join(bytes([stream, 0, 0, 0]) + len(text).to_bytes(4) + text for stream, text in frames)

    async def read():
        reader = asyncio.StreamReader()

        async def arrive():
            for piece in cut(data, size):
                reader.feed_data(piece)
                await asyncio.sleep(0)
            reader.feed_eof()

        async with asyncio.TaskGroup() as group:
            group.create_task(arrive())
            return [frame async for frame in Hijacked(reader, None, tty=False).output()]

    assert asyncio.run(read()) == [({1: "stdout", 2: "stderr"}[stream], text) for stream, text in frames if text]


@seeded
@given(st.lists(st.tuples(st.integers(0, 65535), st.integers(0, 65535)), max_size=20), st.integers(1, 400))
def test_a_terminals_sizes_survive_being_cut_anywhere(sizes, size):
    data = "".join(json.dumps({"Width": width, "Height": height}) + "\n" for width, height in sizes).encode()

    async def read():
        messages = asyncio.Queue()
        for message in [*cut(data, size), b""]:
            messages.put_nowait(message)
        return [each async for each in Client({"resize": messages.get}, {}).sizes()]

    assert asyncio.run(read()) == sizes


@seeded
@given(st.integers(-12, 3), st.integers(0, 4))
def test_a_place_in_dockers_log_is_found_across_two_batches(shift, count):
    needle, start = b'"t"}\n', log_copy._BATCH_BYTES + shift
    ends = log_copy._ends_of(needle, io.BytesIO(bytes(start) + needle * count + needle[:-1]))
    assert list(ends) == [start + len(needle) * (number + 1) for number in range(count)]


@settings(seeded, max_examples=10)
@given(st.permutations(["anon", "file", "inactive_file", "anon_thp", "of_a_later_kernel"]), st.integers(0, 2**61))
def test_a_cgroups_figures_are_found_by_name(keys, base):
    with tempfile.TemporaryDirectory() as root:
        Path(root, "memory.stat").write_text("".join(f"{key} {base + len(key)}\n" for key in keys))
        Path(root, "memory.current").write_text(f"{base}\n")
        Path(root, "memory.max").write_text("max\n")
        usage = memory_usage(CgroupTree(2, frozenset(["memory"]), Path(root)), "/")
    assert (usage.usage_bytes, usage.rss_bytes, usage.inactive_file_bytes) == (base, base + 4, base + 13)
    assert usage.limit_bytes is None


@seeded
@given(st.lists(st.sampled_from(["$", "(", ")", "$(", "$(A)", "$(B)", "A"]), max_size=8).map("".join))
def test_the_references_of_a_text_are_those_that_change_it(text):
    assert ("A" in references(text)) == (expand(text, {"A": "x"}) != expand(text, {}))


@seeded
@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\r\n\u2028\u202e\udcff")))
def test_any_text_becomes_one_printable_line_and_loses_nothing(text):
    shown = printable(text.replace("\\", "\\\\"))
    assert shown.isprintable()
    assert shown.encode("latin-1", "backslashreplace").decode("unicode_escape") == text
