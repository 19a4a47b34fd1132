"""`install` and `export` take the wheels that were tested, whatever has been released since."""

import hashlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from msgspec.structs import replace
from packaging.pylock import Pylock

from support.records import record, stage
from wheelproof.errors import WheelproofError
from wheelproof.sets.installing.export import as_pylock
from wheelproof.sets.model import Package

TOOLS = Path(sys.executable).parent


def installed(project, venv="v"):
    folders = project.root.glob(f"{venv}/lib/*/site-packages/*.dist-info")
    return dict(folder.stem.split("-") for folder in folders)


def exported(project, *arguments):
    """The header of the export of `s`, on one line, and its packages' versions."""
    answer = project.json("export", "s", *arguments, status=0)
    versions = {package["name"]: package["version"] for package in answer["packages"]}
    return answer["text"].replace("\n# ", " "), versions


def has_only_amds_rocm(project, venv):
    real = list(project.root.glob(f"{venv}/**/_rocm_sdk_*/lib/real"))
    return len(real) == 2 and not list(project.root.glob(f"{venv}/**/placeholder"))


def test_a_set_takes_the_packages_of_its_newest_passing_run(project, pypi, passing_run):
    pypi.add("helper", "2")
    passed = passing_run(stage("ppo", "fail", cure="brax-shim"), helper="2")
    pypi.add("helper", "3")
    passing_run(stage("mjx_step", "fail"), helper="3")
    passing_run(kind="link-only", helper="3")
    passing_run(stages=[stage("link", "ok")], helper="3")
    done = project.run("install", "s", "--venv", "v", status=0)
    assert f"The exact 7 packages of its newest passing run, {passed.run_id}" in done.stdout
    assert installed(project)["helper"] == "2"
    text, versions = exported(project, "--newest")
    assert (versions["helper"], "resolved today" in text) == ("3", True)


def test_a_run_of_another_definition_is_not_followed(project, pypi, indexes, passing_run):
    passing_run()
    pypi.add("helper", "2")
    indexes('[env]\nA = "1"')
    text, versions = exported(project)
    assert (versions["helper"], "resolved today" in text) == ("2", True)


def test_a_version_that_has_gone_is_replaced_and_named(project, pypi, passing_run):
    passing_run()
    pypi.projects["helper"].clear()
    pypi.add("helper", "2")
    assert "which that run did not have: helper 2." in exported(project)[0]


def test_a_record_cannot_add_a_package_unasked(project, pypi, passing_run):
    pypi.add("intruder", "1")
    record = passing_run()
    extras = [Package("intruder", "1", "pypi")]
    path = project.keep(replace(record, packages=[*record.packages, *extras]))
    assert "intruder" not in exported(project)[1]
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


def test_a_record_of_a_session_file_installs_exactly_and_without_asking(project, pypi, indexes):
    indexes(draws_in=True)
    project.run("run", "s", "--stages", "link", status=0)
    ((_, record),) = project.records()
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
    project, pypi, amd, indexes, passing_run
):
    indexes(draws_in=True)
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


@pytest.fixture
def pip(made_once):
    def make(venv):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)

    return [made_once("venv-with-pip", make) / "bin/python", "-m", "pip", "--isolated"]


@pytest.mark.parametrize("flat", [False, True])
def test_pip_takes_no_placeholder_from_exported_requirements(
    project, pypi, amd, indexes, pip, flat
):
    indexes(draws_in=not flat)
    if flat:
        path = project.root / "sessions/s.toml"
        path.write_text(path.read_text().replace(amd.url, f"{amd.url}flat/") + "find_links = true")
    for tag in ("cp39-cp39-manylinux_2_28_x86_64", "py3-none-macosx_11_0_ppc"):  # Not for us.
        amd.add("rocm-sdk-core", "7.13.0", tag=tag)
    text = project.run("export", "s", "--format", "requirements", status=0).stdout
    project.write("requirements.txt", text)
    pypi.requests.clear()
    install = [*pip, "install", "--target", "v", "--index-url", pypi.url]
    project.call(*install, "-r", "requirements.txt", status=0, PIP_CONFIG_FILE=os.devnull)
    assert has_only_amds_rocm(project, "v")
    assert not [path for path in pypi.requests if "rocm" in path]


def test_a_pylock_is_valid_and_installs_each_file_from_its_own_index(
    project, pypi, amd, indexes, passing_run
):
    indexes(draws_in=True)
    passing_run()
    pypi.add("helper", "2")
    session = project.root / "sessions/s.toml"
    done = project.run(
        "export", "s", "--format", "pylock", UV_DEFAULT_INDEX=pypi.url.replace("//", "//me:hush@")
    )
    assert f"your mirror of PyPI, {pypi.url}" in done.stderr
    assert "hush" not in done.text
    lock = Pylock.from_dict(tomllib.loads(done.stdout))  # It demands a hash of each file.
    assert list(map(str, lock.environments)) == ['sys_platform == "linux"']
    for package in lock.packages:
        (file,) = package.wheels or [package.sdist]
        index = amd if "rocm" in package.name else pypi
        content = index.projects[package.name][unquote(file.url).rpartition("/")[2]]
        assert file.url.startswith(index.url)
        assert file.hashes == {"sha256": hashlib.sha256(content).hexdigest()}
    project.write("pylock.toml", done.stdout)
    install = ["pip", "install", "--python", sys.executable, "--prefix", "v", "-r", "pylock.toml"]
    project.call(TOOLS / "uv", *install, status=0)
    assert installed(project)["helper"] == "1"
    assert has_only_amds_rocm(project, "v")

    session.write_text(session.read_text().replace("//", "//me:hush@"))
    for format in ("pylock", "pyproject"):
        text = project.run("export", "s", "--format", format, status=0).stdout
        assert ("hush" in text, ".netrc" in text) == (False, True)


@pytest.mark.parametrize(
    ("file", "refusal"),
    [
        ('url = "https://a.example/x.whl", hashes = {}', "needs a hash"),
        (f'url = "https://a.example/{"0f" * 16}/x.whl", hashes = {{ md5 = "0" }}', "a token"),
    ],
)
def test_no_pylock_is_written_without_a_hash_or_with_a_token(file, refusal):
    text = f'[[packages]]\nname = "x"\nwheels = [{{ {file} }}]'
    with pytest.raises(WheelproofError, match=refusal):
        as_pylock(record().set, [], "", SimpleNamespace(pylock=lambda _: text))


def test_an_export_says_what_else_the_set_needs_and_keeps_that_a_comment(project, indexes):
    indexes('[env]\nXLA_FLAGS = "--a\\n[tool]"')
    answer = project.json("export", "s", status=0)
    assert "safe to share or paste: XLA_FLAGS." in answer["text"]
    table = tomllib.loads(answer["text"])
    constraints = table["tool"]["uv"]["constraint-dependencies"]
    assert constraints == ["helper==1"]
    assert sorted(table["project"]["dependencies"] + constraints) == sorted(
        f"{p['name']}=={p['version']}" for p in answer["packages"]
    )


def test_someone_without_uv_can_run_what_recommend_prints(project, indexes, passing_run):
    indexes(draws_in=True)
    passing_run()
    project.write("bin/uv", "#!/bin/sh\necho 'pyenv: uv: command not found'; exit 127").chmod(0o755)
    path = os.pathsep.join([str(project.root / "bin"), str(Path(sys._base_executable).parent)])
    path += os.pathsep + os.defpath
    said = project.run("recommend", "--details", status=0, PATH=path).stdout
    commands = said.partition("Without wheelproof\n")[2].partition("\n\nFor a project")[0]
    project.call("bash", "-ec", commands, status=0, PATH=path)
    assert has_only_amds_rocm(project, "jax-env")
