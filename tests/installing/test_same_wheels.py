"""`install` and `export` take the wheels that were tested, whatever has been released since."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace

from support.records import stage
from wheelproof.sets.model import Package

TOOLS = Path(sys.executable).parent


def installed(project, venv="v"):
    folders = project.root.glob(f"{venv}/lib/*/site-packages/*.dist-info")
    return dict(folder.stem.split("-") for folder in folders)


def has_only_amds_rocm(project, venv):
    real = list(project.root.glob(f"{venv}/**/_rocm_sdk_*/lib/real"))
    return len(real) == 2 and not list(project.root.glob(f"{venv}/**/placeholder"))


def test_a_set_takes_the_packages_of_its_newest_passing_run(project, pypi, passing_run):
    pypi.add("helper", "2")
    passed = passing_run(stage("ppo", "fail", cure="brax-shim", cause="brax-needs-old-jax"))
    pypi.add("helper", "3")
    passing_run(stage("mjx_step", "fail"))
    passing_run(kind="link-only")
    passing_run(stages=[stage("link", "ok")])
    done = project.run("install", "s", "--venv", "v", status=0)
    assert f"The exact 8 packages of its newest passing run, {passed.run_id}" in done.stdout
    assert installed(project)["helper"] == "2"
    done = project.run("install", "s", "--venv", "new", "--newest", status=0)
    assert (installed(project, "new")["helper"], "resolved today" in done.stdout) == ("3", True)


def test_a_run_of_another_definition_is_not_followed(project, pypi, indexes, passing_run):
    passing_run()
    pypi.add("helper", "2")
    indexes('[env]\nA = "1"')
    assert project.json("install", "s", "--venv", "v", status=0)["run"] is None
    assert installed(project)["helper"] == "2"


def test_a_version_that_has_gone_is_replaced_and_named(project, pypi, passing_run):
    passing_run()
    pypi.projects["helper"].clear()
    pypi.add("helper", "2")
    done = project.run("install", "s", "--venv", "v", status=0)
    assert "which that run did not have: helper 2." in done.stdout


def test_a_record_cannot_add_a_package_unasked(project, pypi, passing_run):
    pypi.add("intruder", "1")
    record = passing_run()
    extras = [Package("intruder", "1", "pypi")]
    path = project.keep(replace(record, packages=[*record.packages, *extras]))
    project.run("install", "s", "--venv", "v", status=0)
    assert "intruder" not in installed(project)
    refused = project.run("install", path, "--venv", "w", status=2)
    assert "intruder==1" in refused.stdout
    assert not (project.root / "w").exists()
    project.run("install", path, "--venv", "w", stdin="y\n", status=0)
    assert "intruder" in installed(project, "w")


def test_a_record_with_other_versions_than_its_set_pins_is_asked_about(project, pypi, passing_run):
    pypi.add("jax", "0.4.0")
    record = passing_run(stage("mjx_step", "fail"))
    packages = [replace(p, version="0.4.0") if p.name == "jax" else p for p in record.packages]
    path = project.keep(replace(record, packages=packages))
    assert "not confirmed" in project.run("install", path, "--venv", "v", status=2).stderr
    assert "which FAILED" in project.run("export", path, status=0).stdout


def test_a_record_of_a_session_file_installs_exactly_and_without_asking(project, pypi, passing_run):
    record = passing_run()
    pypi.add("helper", "2")
    project.run("install", record.run_id, "--venv", "v", status=0)
    assert installed(project)["helper"] == "1"
    assert has_only_amds_rocm(project, "v")


def test_a_record_with_no_session_file_is_asked_about(project, passing_run):
    record = passing_run()
    (project.root / "sessions/s.toml").unlink()
    assert "not confirmed" in project.run("install", record.run_id, "--venv", "v", status=2).stderr
    assert "no session file" in project.run("export", record.run_id, status=0).stderr
    project.run("install", record.run_id, "--venv", "v", "--yes", status=0)


@pytest.mark.parametrize("task", [["export"], ["install", "--venv", "v"]])
def test_what_cannot_stand_for_wheels_is_refused(project, passing_run, task):
    assert "Did you mean" in project.run(*task, "ss", status=2).stderr
    assert "no such record" in project.run(*task, "gone.json", status=2).stderr
    assert "a session file" in project.run(*task, "sessions/s.toml", status=2).stderr
    for kind in ("compile-only", "emulated"):
        partial = passing_run(kind=kind)
        assert "only some of" in project.run(*task, partial.run_id, status=2).stderr
    odd = passing_run(packages=[Package("helper", "1\n--index-url x", "pypi")])
    assert "not a plain pin" in project.run(*task, odd.run_id, status=2).stderr


def test_uv_can_add_to_an_exported_project_although_amd_answers_403(
    project, pypi, amd, passing_run
):
    passing_run()
    pypi.add("helper", "2")
    pypi.add("later", "1")
    text = project.run("export", "s", "--format", "pyproject", status=0).stdout
    project.write("pyproject.toml", text)
    amd.requests.clear()
    project.call(TOOLS / "uv", "add", "later", "--python", sys.executable, status=0)
    assert installed(project, ".venv").items() >= {("helper", "1"), ("later", "1")}
    assert has_only_amds_rocm(project, ".venv")
    assert not [path for path in amd.requests if "later" in path]


@pytest.mark.parametrize("flat", [False, True])
def test_pip_takes_no_placeholder_from_exported_requirements(project, pypi, amd, indexes, flat):
    if flat:
        path = project.root / "sessions/s.toml"
        path.write_text(path.read_text().replace(amd.url, f"{amd.url}flat/") + "find_links = true")
    for tag in ("cp39-cp39-manylinux_2_28_x86_64", "py3-none-macosx_11_0_ppc"):  # Not for us.
        amd.add("rocm-sdk-core", "7.13.0", tag=tag)
    text = project.run("export", "s", "--format", "requirements", status=0).stdout
    project.write("requirements.txt", text)
    pypi.requests.clear()
    subprocess.run([sys.executable, "-m", "venv", project.root / "v"], check=True)
    pip = ["v/bin/python", "-m", "pip", "--isolated", "install", "--index-url", pypi.url]
    project.call(*pip, "-r", "requirements.txt", status=0, PIP_CONFIG_FILE=os.devnull)
    assert has_only_amds_rocm(project, "v")
    assert not [path for path in pypi.requests if "rocm" in path]


def test_an_export_says_what_else_the_set_needs_and_keeps_that_a_comment(project, indexes):
    indexes('[env]\nXLA_FLAGS = "--a\\n[tool]"')
    answer = project.json("export", "s", status=0)
    assert "safe to share or paste: XLA_FLAGS." in answer["text"]
    dependencies = tomllib.loads(answer["text"])["project"]["dependencies"]
    assert sorted(dependencies) == sorted(
        f"{p['name']}=={p['version']}" for p in answer["packages"]
    )


def test_someone_without_uv_can_run_what_recommend_prints(project, passing_run):
    passing_run()
    project.write("bin/uv", "#!/bin/sh\necho 'pyenv: uv: command not found'; exit 127").chmod(0o755)
    path = os.pathsep.join([str(project.root / "bin"), str(Path(sys._base_executable).parent)])
    path += os.pathsep + os.defpath
    said = project.run("recommend", "--details", status=0, PATH=path).stdout
    commands = said.partition("Without wheelproof\n")[2].partition("\n\nFor a project")[0]
    project.call("bash", "-ec", commands, status=0, PATH=path)
    assert has_only_amds_rocm(project, "jax-env")
