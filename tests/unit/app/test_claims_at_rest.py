"""`get pvc` and `delete pvc` while no agent runs."""

from podwright.cli import delete, get, machine_options
from podwright.machine import unit


def test_they_mean_the_claims_of_the_installed_service(tmp_path, monkeypatch, capsys):
    default, installed = (tmp_path / name for name in ("default", "installed"))
    for path in (default / "claims/default/data", installed / "claims/default/data", installed / "claims/default/own"):
        path.mkdir(parents=True)
    monkeypatch.setattr(machine_options, "STATE_DIR", default)
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setattr(unit, "PATH", tmp_path / unit.NAME)
    unit.PATH.write_text(unit.unit_text("/bin/podwright", installed, "/run/a.sock"))
    no_agent = ["--socket", str(tmp_path / "absent.sock")]

    assert get.main(["pvc", *no_agent]) == 0
    assert "own" in capsys.readouterr().out
    assert delete.main(["pvc", "data", *no_agent]) == 0
    assert (default / "claims/default/data").exists() and not (installed / "claims/default/data").exists()
