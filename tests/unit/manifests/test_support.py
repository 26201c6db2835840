from podwright.manifests.schema import FIELDS
from podwright.manifests.support import ROWS, State, render_markdown, unsupported
from support.fakes import make_pod


def test_each_row_names_real_fields_once_and_explains_what_is_not_simply_done():
    listed = [(row.struct, name) for row in ROWS for name in row.names.split()]
    assert len(listed) == len(set(listed))
    assert [(struct, name) for struct, name in listed if name not in FIELDS[struct]] == []
    assert [row for row in ROWS if row.state is not State.DONE and not row.note] == []


def test_an_api_pod_gets_a_warning_for_each_field_that_is_not_acted_on():
    variable = {"name": "A", "valueFrom": {"fileKeyRef": {"key": "a"}}}
    pod = make_pod(
        hostUsers=False,
        resourceClaims=[],
        invented={"a": 1},
        affinity={"podAffinity": {"invented": 1}},
        ephemeralContainers=[{"name": "debug", "targetContainerName": "app", "env": [variable]}],
    )
    assert [warning.partition(":")[0] for warning in unsupported(pod.raw)] == [
        "spec.hostUsers",
        "spec.invented",
        "spec.ephemeralContainers[0].env[0].valueFrom.fileKeyRef",
    ]
    assert unsupported(make_pod(hostUsers=True).raw) == []


def test_the_table_for_the_docs_has_a_line_for_each_state_of_a_type():
    lines = render_markdown().splitlines()
    assert "| Volume | `gitRepo` | missing | Clone into an emptyDir from an init container. |" in lines
    assert sum(line.startswith("| PodSpec |") and "| done |" in line for line in lines) == 1
