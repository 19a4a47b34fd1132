"""`export --into` with real uv, and what the project then does without wheelproof."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.index import LoopbackIndex
from support.project import CHECKOUT, PYTHON, QUICK_TO_COMPILE

UV = Path(sys.executable).with_name("uv")
INTO = ["export", "s", "--into", "robot"]


def robot(project, dependencies=(), rest=""):
    head = '# Mine\n[project]\nname = "robot"\nversion = "1"\nrequires-python = ">=3.10"\n'
    text = f"{head}dependencies = {json.dumps(dependencies)}\n{rest}"
    return project.write("robot/pyproject.toml", text)


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def uv(project, command, *arguments, folder="robot", **options):
    where = ["--directory", folder, "--python", sys.executable]
    return project.call(UV, command, *where, *arguments, status=0, **options)


def installed(folder):
    found = folder.glob(".venv/lib/*/site-packages/*.dist-info")
    return dict(path.stem.split("-") for path in found)


def test_a_clone_gets_the_tested_wheels_and_the_sets_settings(project, pypi, indexes, passing_run):
    indexes(
        'library_paths = ["jax_plugins"]\n[symlinks]\n"jax_plugins/link" = "xla_rocm7"\n'
        '[env]\nXLA_FLAGS = "--a=1"\nROCM_PATH = "<venv>/rocm"\nHF_TOKEN = "hush"',
        draws_in=True,
    )
    passing_run()
    pypi.add("helper", "2")
    pypi.add("own", "1", requires=["helper"])
    path = robot(project, ["own", "jax>=0.4"])
    path.chmod(0o640)
    project.write("robot/.gitignore", "*.pth\nsite/\n*.json\n")
    answer = project.json(*INTO, status=0)
    assert answer["text"] == path.read_text()
    assert "helper" not in answer["text"]
    assert (answer["moved"], path.stat().st_mode & 0o777) == ({}, 0o640)
    assert "HF_TOKEN" in str(answer["warnings"])
    before = contents(path.parent)
    assert not [p for p, (data, _) in before.items() if b"hush" in data or b"a project" in data]
    assert project.json(*INTO, status=0)["written"] == []
    assert contents(path.parent) == before

    copy = "cd robot && git init -q && git add . && git checkout-index -a --prefix=../clone/"
    project.call("sh", "-c", copy, status=0)
    shutil.rmtree(path.parent)
    program = "print(open('/proc/self/environ').read())"  # What the loader saw.
    done = uv(project, "run", "--locked", "python", "-c", program, folder="clone")
    env = dict(entry.split("=", 1) for entry in done.stdout.split("\0")[:-1])
    venv = project.root / "clone/.venv"
    site = venv / f"lib/python{PYTHON}/site-packages"
    folders = ["jax_plugins", "_rocm_sdk_core/lib", "_rocm_sdk_libraries_gfx1151/lib"]
    assert env["LD_LIBRARY_PATH"].split(":") == [str(site / folder) for folder in folders]
    assert env["JAX_ROCM_PLUGIN_INTERNAL_LLD_PATH"] == str(site / "_rocm_sdk_core/lib/llvm/bin")
    assert (env["XLA_FLAGS"], env["ROCM_PATH"]) == ("--a=1", f"{venv}/rocm")
    assert env["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert (site / "jax_plugins/link/pjrt").exists()
    assert installed(venv.parent).items() >= {("helper", "1"), ("own", "1"), ("rocm", "7.13.0")}
    assert not list(site.glob("placeholder"))

    uv(project, "sync", folder="clone", UV_DEFAULT_INDEX=pypi.url.replace("127.0.0.1", "localhost"))
    assert installed(venv.parent)["helper"] == "1"  # Also through another mirror.
    uv(project, "add", "helper>=2", folder="clone")  # A tested version gives way.
    assert installed(venv.parent)["helper"] == "2"


def test_a_locked_project_keeps_its_versions_and_moves_to_another_set(
    project, pypi, amd, indexes, passing_run
):
    passing_run()
    for name, version in [("helper", "2"), ("own", "1"), ("jax-cuda12-plugin", "1")]:
        pypi.add(name, version)
    path = robot(project, ["own", "helper>=2", "jax-cuda12-plugin"])
    project.write("robot/uv.toml", 'resolution = "lowest-direct"')  # It hides [tool.uv]'s settings.
    uv(project, "lock")
    pypi.add("own", "0.5")
    answer = project.json(*INTO, status=0)
    assert answer["moved"] == {"helper": ["2"]}
    assert "also draws in jax-cuda12-plugin" in str(answer["warnings"])
    uv(project, "sync", "--locked")
    assert installed(path.parent).items() >= {("own", "1"), ("rocm_sdk_core", "7.13.0")}

    pypi.add("jax", "1.0")
    project.session("t", ["jax==1.0"], '[env]\nXLA_FLAGS = "--b"')
    assert "in place of s" in project.run("export", "t", "--into", path, status=0).stdout
    assert amd.url not in path.read_text()
    program = "import os; print(os.environ['XLA_FLAGS'])"
    assert uv(project, "run", "--exact", "--locked", "python", "-c", program).stdout == "--b\n"
    assert not [name for name in installed(path.parent) if "rocm" in name]


def test_a_member_of_a_workspace_is_locked_with_it(project, pypi, indexes):
    project.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["robot", "arm"]')
    project.write("arm/pyproject.toml", '[project]\nname = "arm"\nversion = "1"')
    project.write("library/pyproject.toml", '[project]\nname = "library"\nversion = "1"')
    source = '[tool.uv.sources]\nlibrary = { path = "../library", package = false }\n'
    path = robot(project, ["library"], source)
    real = path.rename(project.root / "linked.toml")
    path.symlink_to(real)
    session = project.root / "sessions/s.toml"
    session.write_text(session.read_text().replace("//", "//me:hush@"))
    done = project.run(*INTO, status=0)
    assert "credentials were not written" in done.stdout
    assert path.is_symlink()
    assert "hush" not in real.read_text() + (project.root / "uv.lock").read_text() + done.text
    assert not path.with_name("uv.lock").exists()
    uv(project, "lock", "--locked")


@pytest.mark.parametrize(
    ("dependencies", "rest", "named"),
    [
        ([], '[dependency-groups]\ndev = ["old"]', "old depend on jax<0.5"),
        ([], '[tool.uv]\noverride-dependencies = ["jax==0.4"]', "jax 0.9.2, but uv would take 0.4"),
        (["rocm"], "", "rocm, which on PyPI is only a placeholder"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_written(
    project, pypi, indexes, dependencies, rest, named
):
    pypi.add("jax", "0.4")
    pypi.add("old", "1", requires=["jax<0.5"])
    folder = robot(project, dependencies, rest).parent
    uv(project, "lock")
    before = contents(folder)
    assert named in project.run(*INTO, status=2).stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("wheelproof-defaults/pyproject.toml", "mine", "not as wheelproof wrote it"),
        (".python-version", "# 3.12\ncpython-3.9.1\n", "asks for 3.9"),
    ],
)
def test_a_file_that_is_in_the_way_stays(project, indexes, file, text, named):
    folder = robot(project).parent
    project.write(f"robot/{file}", text)
    before = contents(folder)
    assert named in project.run(*INTO, status=2).stderr
    assert contents(folder) == before


def test_an_index_of_the_users_that_is_down_is_no_conflict(project, indexes):
    with LoopbackIndex(missing=500) as own:
        folder = robot(project, rest=f'[[tool.uv.index]]\nurl = "{own.url}"').parent
        assert "cannot reach" in project.run(*INTO, status=3, UV_HTTP_RETRIES=0).stderr
    assert len(contents(folder)) == 1


def test_a_strangers_record_is_asked_about(project, passing_run):
    record, path = passing_run(), robot(project)
    (project.root / "sessions/s.toml").unlink()
    assert "not confirmed" in project.run("export", record.run_id, "--into", path, status=2).stderr
    project.run("export", record.run_id, "--into", path, "--yes", status=0)
    assert "jax==0.9.2" in path.read_text()


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("setup.py", "", "there is no pyproject.toml"),
        ("pyproject.toml", "[project", "pyproject.toml: Expected"),
        ("pyproject.toml", "[tool.uv.workspace]", "no [project] table"),
        ("pyproject.toml", "[project]\n[tool.poetry]", "uses poetry"),
        ("pyproject.toml", '[project]\ndynamic = ["dependencies"]', "dependencies is dynamic"),
        ("pyproject.toml", '[project]\ndependencies = "jax"', "project.dependencies"),
        ("pyproject.toml", '[project]\ndependencies = ["jax=1"]', "jax=1"),
        ("pyproject.toml", '[project]\nrequires-python = "3.12"', "3.12"),
    ],
)
def test_a_project_that_cannot_take_a_set_is_refused(project, file, text, named):
    project.session("s", ["jax==1"])
    path = project.write(f"robot/{file}", text)
    assert named in project.run(*INTO, status=2).stderr
    assert list(path.parent.iterdir()) == [path]
    assert "Give one of them" in project.run(*INTO, "--format", "pylock", status=2).stderr


TRAIN = """
import importlib.util
from brax import envs
from brax.training.agents.ppo import train
from mujoco_playground import registry

assert importlib.util.find_spec("wheelproof") is None
print(registry.load("CartpoleBalance").mjx_model.impl)
# Brax's own smallest task, since compiling the physics would take most of a minute.
sizes = dict(episode_length=4, num_envs=2, batch_size=2, num_minibatches=1, unroll_length=2)
*_, metrics = train.train(envs.get_environment("fast"), num_timesteps=8, run_evals=False, **sizes)
print("loss", metrics["training/total_loss"])
"""


@pytest.mark.wheels
def test_playground_and_brax_start_in_the_project(project):
    del project.env["WHEELPROOF_DEFAULTS"]
    name = project.copy_session("cpu-jax0.11.1").stem
    shutil.copytree(CHECKOUT / "results" / name, project.root / "results" / name)
    folder = robot(project, ["tqdm"]).parent
    invoke = [CHECKOUT / "scripts/run", "invoke", "export", name, "--into", "robot", "--json"]
    answer = json.loads(project.call(*invoke, status=0).stdout)
    assert answer["moved"] == {}
    project.call("sh", "-ec", "\n".join(answer["commands"]), status=0, timeout=900)
    run = ["run", "--directory", folder, "--locked", "python", "-c", TRAIN]
    said = project.call(UV, *run, status=0, timeout=900, **QUICK_TO_COMPILE).stdout
    assert "Impl.JAX" in said
    assert float(said.rpartition("loss ")[2]) != 0
