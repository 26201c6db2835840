import io
import json
import os

from podwright.cli.check import main
from support.bad_manifests import POD


def run(capsys, *argv):
    status = main([str(word) for word in argv])
    return status, *capsys.readouterr()


def test_json_output_does_not_depend_on_the_files_name_or_form(tmp_path, capsys, monkeypatch):
    (tmp_path / "a.yaml").write_text(POD)
    status, output, errors = run(capsys, tmp_path, "-o", "json")
    assert (status, errors) == (0, "")
    (pod,) = json.loads(output)["items"]
    assert (pod["metadata"], pod["spec"]["restartPolicy"]) == ({"name": "web"}, "Always")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(output.encode("utf-16"))))
    assert run(capsys, "-", "-o", "json") == (0, output, "")


def test_every_file_is_checked_and_an_error_fails_the_command(tmp_path, capsys):
    (tmp_path / "good.yaml").write_text(POD)
    (tmp_path / "bad.yaml").write_text(POD + "  restartPolicy: no\n")
    os.mkfifo(tmp_path / "pipe.yaml")
    status, output, errors = run(capsys, tmp_path, tmp_path / "absent.yaml", tmp_path / "good.yaml")
    assert (status, output) == (1, "Pod default/web: ok\n1 object, 3 errors, 0 warnings\n")
    assert errors.replace(f"{tmp_path}/", "").splitlines() == [
        "bad.yaml:9: error: spec.restartPolicy: must be text, but is a boolean; put quotes around it",
        "pipe.yaml: error: cannot be read: not a regular file; check its type and permissions",
        "absent.yaml: error: cannot be read: no such file or directory; check the path",
    ]


def test_a_reference_to_an_object_in_no_file_is_a_warning_which_only_strict_fails_on(tmp_path, capsys):
    (tmp_path / "web.yaml").write_text(POD + "    envFrom: [{secretRef: {name: keys}}]\n")
    status, _, errors = run(capsys, tmp_path)
    assert (status, "Secret default/keys" in errors) == (0, True)
    assert run(capsys, tmp_path, "--strict")[0] == 1
    (tmp_path / "keys.yaml").write_text("apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\n")
    assert run(capsys, tmp_path, "--strict")[0] == 0
