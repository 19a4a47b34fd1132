import shutil

import pytest

from support.project import CHECKOUT


def test_a_sets_name_finds_its_run_and_not_its_benchmark(project):
    shutil.copytree(CHECKOUT / "tests/release/ddfddeb/results", project.root / "results")
    kinds = [s.record.kind for s in project.records() if s.record.set.name == "cpu-jax0.11.1"]
    assert kinds == ["run", "bench"]
    assert project.json("report", "cpu-jax0.11.1", status=0)["stage"] == "ppo"
    assert "not confirmed" in project.run("replay", "cpu-jax0.11.1", status=2).stderr
    found = project.json("diff", "cpu-jax0.11.1", "cpu-jax0.11.1", status=0)["a"]
    assert '"kind": "run"' in (project.root / found).read_text()


@pytest.mark.processes
def test_a_run_id_finds_what_jaxcheck_wrote_in_the_working_directory(project):
    project.env["WHEELPROOF_ROOT"] = str(project.root / "elsewhere")
    project.guard("1 / 0", status=1)
    stored = project.records()[0]
    assert "submit" not in project.last.stdout  # It would refuse a run of one's own program.
    assert project.json("report", stored.record.run_id, status=0)["stage"] == "script"
    project.run("diff", stored.record.run_id, stored.record.set.name, status=0)
