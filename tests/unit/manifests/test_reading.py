import base64
import codecs
import json

import pytest
import yaml

from podwright.manifests.problems import MAX_PROBLEMS
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.documents.events import MAX_BYTES
from support.bad_manifests import BAD_LATER_PODS, BAD_PODS, POD

CLEAN = POD + "    args: ['grüße 😀', \"a/b\\n\"]\n    env:\n    - name: A\n      value: |\n        one\n        two\n"
TREE = yaml.safe_load(CLEAN)
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
CONFIG_MAP = SECRET.replace("Secret", "ConfigMap")


def read(content, origin=None):
    return read_manifests(content if isinstance(content, bytes) else content.encode(), "web.yaml", origin)


def only_object(content, origin=None):
    reading = read(content, origin)
    assert reading.problems == ()
    (manifest,) = reading.manifests
    return manifest.obj


def only_problem(content, severity):
    reading = read(content)
    (problem,) = reading.problems
    assert (problem.severity, reading.failed) == (severity, severity == "error")
    assert problem.remedy
    return problem


SAVED_AS = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "comments and empty documents": f"%YAML 1.1\n---\n# nothing\n---\n{CLEAN}...\n---\n",
    "concatenated with a BOM": f"# first\n---\n\ufeff{CLEAN}",
    "a List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [TREE]}),
    "a PodList": json.dumps(
        {"apiVersion": "v1", "kind": "PodList", "items": [{key: TREE[key] for key in ("metadata", "spec")}]}
    ),
    "JSON with tabs, escaped slashes and surrogates": json.dumps(TREE, indent="\t").replace("/", "\\/"),
    "JSON with the colon on the next line": json.dumps(TREE, separators=(",", "\n:")),
    "flow style with a trailing comma": json.dumps(TREE, ensure_ascii=False)[:-1] + ", # done\n}",
    "other key order": yaml.safe_dump(TREE, sort_keys=True),
    "a merge key": CLEAN.replace("- name: app", "- <<: [{name: app}, {name: lost, image: lost}]"),
    "an alias": CLEAN.replace("name: web", "name: &name web\n  <<: {name: *name}"),
    "nulls": CLEAN + "    ports:\n  volumes: ~\nstatus: {}\n",
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=list(SAVED_AS))
def test_a_file_gives_the_same_pod_and_uid_however_it_was_saved(content):
    origin = Origin("node", "file", "/m/web.yaml")
    assert only_object(content, origin) == only_object(CLEAN, origin)


FAULTS = BAD_PODS | BAD_LATER_PODS


@pytest.mark.parametrize("text, field, words", FAULTS.values(), ids=list(FAULTS))
def test_a_fault_is_reported_once_with_its_line_field_and_remedy(text, field, words):
    problem = only_problem(text, "error")
    assert str(problem).startswith(f"web.yaml:{text.count(chr(10))}: error: {field}: ")
    assert words in str(problem)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
UNREADABLE = {
    "empty": (b" \n", 0, "is empty"),
    "a tab": (POD + "\targs: []\n", 9, "not tabs"),
    "a quote left open": (POD + '    args: ["a]\n\n    tty: true\n', 9, "quotes"),
    "a missing colon": (POD + "    args\n    tty: true\n", 9, "colons"),
    "a Markdown fence": (f"```yaml\n{POD}```\n", 1, "remove the ```"),
    "JSON with a comment": ('// web\n{\n\t"kind": "Pod"\n}', 3, "start a comment with #"),
    "a no-break space": (POD.replace(": ", ":\xa0", 1), 2, "no-break"),
    "a kind in full-width letters": (POD.replace("Pod", "\uff30\uff4f\uff44"), 2, "plain letters"),
    "Latin-1": (POD.encode() + b"# gr\xfc\xdfe\n", 9, "UTF-8"),
    "an escape character": (POD + "# \x1b[2J\n", 9, "control character"),
    "a template": (POD + "    tty: {{ .Values.tty }}\n", 9, "template"),
    "JSON with a missing comma": ('{\n"kind": "Pod"\n"spec": {}}', 3, "JSON"),
    "an alias of itself": ("a: &a [*a]", 1, "anchor"),
    "an alias into another document": ("a: &a 1\n---\nb: *a", 3, "anchor"),
    "aliases that multiply": (BOMB, 15, "aliases"),
    "aliases of a long text": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 11}]", 2, "aliases"),
    "aliases that nest": (CHAIN, 65, "nested too deeply"),
    "deep YAML": ("a: " + "[" * 100_000, 1, "nested too deeply"),
    "deep JSON": ("[" * 100_000 + "]" * 100_000, 0, "nested too deeply"),
    "too large": (b"#" * (MAX_BYTES + 1), 0, "larger than 10 MiB"),
    "not an object": ("\nsome notes\n", 2, "not a Kubernetes object"),
    "no kind": ("apiVersion: v1\n", 1, "kind: Pod"),
    "a misspelt kind": (POD.replace("Pod", "Pdo"), 2, 'mean "Pod"'),
    "a kind in lower case": (POD.replace("Pod", "pod"), 2, 'mean "Pod"'),
    "another version": (POD.replace("v1", "apps/v1"), 1, "apiVersion: v1"),
    "a UID that is a path": (POD.replace("name: web", "name: web\n  uid: ../x"), 5, "UID"),
    "a key that is a path": (SECRET + "stringData:\n  ../x: a\n", 5, "valid key"),
    "a key in both maps": (CONFIG_MAP + "data: {a: b}\nbinaryData: {a: Yg==}\n", 5, "also a key"),
    "too much data": (CONFIG_MAP + f"data: {{a: {'x' * 2**20}x}}\n", 4, "1 MiB"),
    "a TLS Secret with no key": (SECRET + "data: {tls.crt: ''}\ntype: kubernetes.io/tls\n", 5, "tls.key"),
}


@pytest.mark.parametrize("content, line, words", UNREADABLE.values(), ids=list(UNREADABLE))
def test_a_file_that_cannot_be_used_says_why(content, line, words):
    problem = only_problem(content, "error")
    assert (problem.line, words in str(problem)) == (line, True), problem


WARNINGS = {
    "a misspelt field": (
        POD + "    comand: [a]\n",
        'spec.containers[0].comand: unknown field, ignored; did you mean "command"',
    ),
    "a field in the wrong case": (POD + "  hostnetwork: true\n", 'mean "hostNetwork"'),
    "a field at the wrong depth": (POD + "  args: [a]\n", "belongs in a container"),
    "a duplicate key": (POD + "    image: other\n", "also set on line 8"),
    "a merge below a key": (POD + "    <<: {image: other}\n", 'replaces "image" of line 8'),
    "a key that is a boolean": (CONFIG_MAP + "data: {on: a}\n", '"on" is read as "true"'),
    "a controller": (POD + "---\napiVersion: apps/v1\nkind: Deployment\n", "needs a cluster"),
    "another kind": (POD + "---\napiVersion: v1\nkind: Service\n", '"Service" is ignored'),
    "an unsupported field": (POD + "  securityContext: {windowsOptions: {}}\n", "windowsOptions: is not supported"),
    "an unsupported volume": (POD + "  volumes: [{name: v, gitRepo: {repository: a}}]\n", "init container"),
    "a claim": (POD + "  volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]\n", "will not start"),
    "a certificate": (POD + "  volumes: [{name: v, projected: {sources: [{podCertificate: {}}]}}]\n", "no certificate"),
    "millibytes": (POD + "    resources: {limits: {memory: 512m}}\n", "thousandths of a byte"),
    "a quantity left blank": (POD + "    resources: {limits: {cpu: }}\n", "counts as 0"),
    "a status": (POD + "status: {phase: Running}\n", "status: is ignored"),
}


@pytest.mark.parametrize("text, words", WARNINGS.values(), ids=list(WARNINGS))
def test_what_is_ignored_gets_a_warning_and_the_rest_is_used(text, words):
    problem = only_problem(text, "warning")
    assert words in str(problem)
    assert problem.line == text.count("\n")
    assert len(read(text).manifests) == 1


def test_one_bad_object_withholds_its_whole_file():
    assert len(read(f"{POD}---\n{SECRET}").manifests) == 2
    assert read(f"{POD}---\n{SECRET}data: []\n").manifests == ()


def test_a_flood_of_problems_is_cut_short():
    reading = read(POD + "".join(f"  unknown{n}: 1\n" for n in range(5000)))
    assert len(reading.problems) == MAX_PROBLEMS + 1


def test_a_message_is_one_line_with_no_terminal_controls():
    assert "[a\\x1b[2J\\n]" in str(only_problem(POD + '  "a\\e[2J\\n": 1\n', "warning"))


@pytest.mark.parametrize("value", ["hunter2!", "*hunter2", "!hunter2 a", "[hunter2]", '"hunter2', "hunter2: a", "2222"])
def test_no_message_quotes_a_secret(value):
    reading = read(f"{SECRET}data:\n  password: {value}\n")
    assert reading.failed
    assert not any(word in str(problem) for problem in reading.problems for word in ("hunter2", "2222"))


def test_string_data_overrides_data_and_base64_may_be_wrapped():
    secret = only_object(SECRET + "data:\n  a: |\n    aGVs\n    bG8=\n  b: eA==\nstringData: {b: é}\n")
    assert {key: base64.b64decode(value).decode() for key, value in secret["data"].items()} == {"a": "hello", "b": "é"}
    assert (secret["type"], "stringData" in secret) == ("Opaque", False)


def test_containers_that_share_an_anchor_get_their_own_defaults():
    text = (
        POD
        + "    resources: &r {limits: {cpu: 1}}\n  - {name: b, image: b, resources: {<<: *r, requests: {cpu: 0.1}}}\n"
    )
    first, second = only_object(text)["spec"]["containers"]
    assert (first["resources"]["requests"], first["imagePullPolicy"]) == ({"cpu": "1"}, "IfNotPresent")
    assert (second["resources"]["requests"], second["imagePullPolicy"]) == ({"cpu": "100m"}, "Always")


def test_the_nodes_name_is_added_and_must_fit():
    assert only_object(POD, Origin("Node", "file", "/a"))["metadata"]["name"] == "web-node"
    assert read(POD.replace("web", "w" * 250), Origin("node", "file", "/a")).failed
