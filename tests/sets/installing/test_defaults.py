"""The file that `install` puts into a venv, with small wheels in place of the real ones."""

import json
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from support.machines import amd_gpu
from support.project import CHECKOUT, PYTHON
from support.records import stage
from wheelproof.evidence.wheels import Wheels
from wheelproof.running.user_venv import UserVenv
from wheelproof.sets.installing.contents import read_manifest
from wheelproof.sets.installing.defaults import write_into_venv
from wheelproof.sets.model import Changes
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

SHOW = "import json, os; print(json.dumps(dict(os.environ)))"
FLAGS = '[env]\nXLA_FLAGS = "--a=1 --b="\nODD = "it\'s \\"$(x)\\" {{ é }}\\nb"'
# Just enough of each for the mends to have something to act on.
PLAYGROUND = {
    "ml_collections/__init__.py": "",
    "ml_collections/config_dict.py": "def create(**settings): return settings",
    "mujoco_playground/__init__.py": "from ._src import cart",
    "mujoco_playground/_src/__init__.py": "",
    "mujoco_playground/_src/mjx_env.py": "import pathlib\nMENAGERIE_PATH = pathlib.Path('own')",
    "mujoco_playground/_src/cart.py": (
        "from ml_collections import config_dict\nfrom . import mjx_env\n"
        "CONFIG = config_dict.create(impl='warp')"
    ),
}
IMPL = "import mujoco_playground as p; print(p._src.cart.CONFIG['impl'])"


def install(project, *arguments, **env):
    return project.json("install", "s", "--venv", "my env", *arguments, status=0, **env)


def imitate_install(project, files=(), plain=False):
    """Give a venv these files, the names of the packages of `s`, and its defaults. No uv runs."""
    folder, wheel_set = project.root / "my env", find_set(Workspace(project.root), "s")
    venv.create(folder, symlinks=True)
    files = {"_rocm_sdk_core/lib/real": "", "jax_plugins/xla_rocm7/pjrt": "", **dict(files)}
    for name, version in wheel_set.pins.items():
        metadata = f"Name: {name}\nVersion: {version or 1}"
        files[f"{name.replace('-', '_')}-1.dist-info/METADATA"] = metadata
    for name, text in files.items():
        project.write(f"my env/lib/python{PYTHON}/site-packages/{name}", text)
    if not plain:
        wanted = UserVenv(Wheels(wheel_set, None, wheel_set), Changes(), None, plain)
        write_into_venv(wanted.inspect(folder)[1], folder, "s")


def python(project, source, **options):
    done = project.call(project.root / "my env/bin/python", "-c", source, status=0, **options)
    return done.stdout.strip()


def variables(project, **env):
    return json.loads(python(project, SHOW, **env))


def test_programs_get_the_sets_variables_without_activating_anything(project, indexes):
    indexes(FLAGS)
    answer = install(project)
    env = variables(project)
    assert (env["XLA_FLAGS"], env["ODD"]) == ("--a=1 --b=", 'it\'s "$(x)" {{ é }}\nb')
    assert env["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert env["JAX_ROCM_PLUGIN_INTERNAL_LLD_PATH"].endswith("_rocm_sdk_core/lib/llvm/bin")
    listed = " ".join(answer["changes"])
    for name in env.keys() - variables(project, WHEELPROOF_DEFAULTS="off").keys():
        assert name in listed or name == "WHEELPROOF_RESTARTED"
    assert Path(answer["defaults"]).is_file()
    assert any(command.startswith("export XLA_FLAGS") for command in answer["commands"])
    assert list(project.root.glob("my env/lib/*/site-packages/pip-1.0.dist-info"))


def test_the_users_own_settings_win(project, indexes):
    indexes(FLAGS)
    imitate_install(project)
    own = {"XLA_FLAGS": "--a=2", "XLA_PYTHON_CLIENT_PREALLOCATE": "true", "LD_LIBRARY_PATH": "/own"}
    env = variables(project, **own)
    assert (env["XLA_FLAGS"], env["XLA_PYTHON_CLIENT_PREALLOCATE"]) == ("--b= --a=2", "true")
    assert env["LD_LIBRARY_PATH"].startswith("/own:")


def test_it_can_be_left_out(project, indexes):
    indexes(FLAGS)
    answer = install(project, "--plain")
    assert not variables(project).keys() & {"XLA_FLAGS", "LD_LIBRARY_PATH"}
    assert (answer["changes"], answer["defaults"]) == ([], None)
    assert any(command.startswith("export XLA_FLAGS") for command in answer["commands"])


def test_it_can_be_switched_off(project, indexes):
    indexes(FLAGS)
    imitate_install(project)
    env = variables(project, WHEELPROOF_DEFAULTS=" Off")
    assert not env.keys() & {"XLA_FLAGS", "LD_LIBRARY_PATH"}


def test_preallocation_stays_on_for_a_gpu_with_its_own_memory(project, indexes):
    indexes(target="gfx1100")
    imitate_install(project)
    assert "XLA_PYTHON_CLIENT_PREALLOCATE" not in variables(project)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_loader_gets_the_library_paths_and_the_program_notices_nothing(project, indexes):
    imitate_install(project)
    (folder,) = project.root.glob("my env/lib/*/site-packages/_rocm_sdk_core/lib")
    compile_it = ["cc", "-shared", "-xc", "-o", folder / "libonly_here.so", "-"]
    subprocess.run(compile_it, input=b"int f(void) { return 7; }", check=True)
    source = "import ctypes, sys; print(ctypes.CDLL('libonly_here.so').f(), sys.argv, input())"
    program = [project.root / "my env/bin/python", "-I", "-c", source, "a b"]
    assert project.call(*program, stdin="typed\n").stdout == "7 ['-c', 'a b'] typed\n"
    project.call(*program, WHEELPROOF_DEFAULTS="off", status=1)


def test_it_imports_nothing_until_that_is_needed(project, indexes):
    indexes('imports = ["first"]', ["playground", "first"])
    imitate_install(project, PLAYGROUND | {"first.py": "print('first')", "jax.py": "print('jax')"})
    modules = "import sys; print(*sys.modules)"
    plain = python(project, modules, WHEELPROOF_DEFAULTS="off")
    assert python(project, modules) == plain
    assert python(project, "import jax").split() == ["first", "jax"]


def test_playground_gets_the_jax_backend_and_the_users_menagerie(project, indexes, pypi):
    pypi.add("playground", "1", PLAYGROUND)
    indexes(packages=["playground"])
    project.write("meshes/robotis_op3/assets/a.stl", "")
    install(project, MENAGERIE_ROOT="meshes")
    assert python(project, IMPL) == "jax"
    own = f"{IMPL}; print(p._src.cart.config_dict.create(impl='warp')['impl'])"
    assert python(project, own).split() == ["jax", "warp"]
    menagerie = "import mujoco_playground as p; print(p._src.mjx_env.MENAGERIE_PATH)"
    assert python(project, menagerie) == str(project.root / "meshes")
    assert python(project, menagerie, MENAGERIE_ROOT="/other") == "/other"


@pytest.mark.processes
@pytest.mark.parametrize(("graph_mode", "impl"), [("int", "jax"), ("object", "warp")])
def test_on_cuda_warp_stays_if_mjx_can_load_it(project, graph_mode, impl):
    files = {**PLAYGROUND, "mujoco/mjx/warp/types.py": f"GraphMode = {graph_mode}"}
    files["mujoco_playground/_src/mjx_env.py"] += "\nimport mujoco.mjx.warp.types"
    project.session("s", ["playground"], platform="cuda")
    imitate_install(project, files)
    assert python(project, IMPL, WHEELPROOF_DEFAULTS="on") == impl


def test_a_flag_that_the_passing_run_needed_is_applied(project, passing_run):
    passing_run(stage("mjx_step", "fail", cure="command-buffers-off", cause="host-segfault"))
    install(project)
    assert variables(project)["XLA_FLAGS"] == "--xla_gpu_enable_command_buffer="


def test_jaxcheck_never_files_such_a_venv_with_the_plain_packages(project, indexes):
    project.session("s", ["jax==0.9.2", "jaxlib==0.9.2"])
    install(project)
    assert not project.records()
    check = ["check", "--python", "my env", "--platform", "cpu", "--stages", "link"]
    project.run(*check, status=0)
    project.run(*check, status=0, WHEELPROOF_DEFAULTS="off")
    project.run("replay", project.records()[0].path, "--yes", status=0)
    adapted, plain, replayed = (stored.record for stored in project.records())
    assert (adapted.variant, plain.variant) == ("with wheelproof's defaults", None)
    assert adapted.set.name != plain.set.name
    assert (replayed.variant, replayed.set.env) == (None, {})


def test_jaxcheck_records_the_variables_that_the_file_sets(project, indexes):
    indexes('[env]\nHSA_OVERRIDE_GFX_VERSION = "11.0.0"')
    imitate_install(project)
    project.run("check", "--python", "my env", "--stages", "link", status=0)
    record = project.records()[0].record
    assert record.set.env["HSA_OVERRIDE_GFX_VERSION"] == "11.0.0"
    assert record.environment["LD_LIBRARY_PATH"].startswith("<venv>/")


def test_rocm_run_applies_the_same_and_keeps_the_users_sitecustomize(project, indexes):
    indexes(packages=["playground"])
    imitate_install(project, PLAYGROUND, plain=True)
    project.write("hooks/sitecustomize.py", "print('mine')")
    before = sorted(project.root.glob("my env/**/*.p[yt]*"))
    command = [CHECKOUT / "scripts/run", "rocm-run", project.root / "my env/bin/python", "-c", IMPL]
    env = {
        "XDG_CACHE_HOME": str(project.root / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "status": 0,
    }
    assert project.call(*command, **env).text == "jax\n"
    assert project.call(*command, PYTHONPATH="hooks", **env).text == "mine\njax\n"
    assert project.call(*command, WHEELPROOF_DEFAULTS="off", **env).text == "warp\n"
    assert sorted(project.root.glob("my env/**/*.p[yt]*")) == before


def test_install_says_so_if_it_has_no_pip(project, indexes, pypi):
    pypi.override = lambda path: (404, b"") if path.startswith("/pip") else None
    done = project.run("install", "s", "--venv", "other", status=0, UV_NO_CACHE="1")
    assert "ensurepip" in done.stdout


def test_a_bad_host_is_named_first_and_a_missing_gpu_is_no_failure(project, indexes):
    amd_gpu(project.sysroot, mes=0x83)
    text = project.run("install", "s", "--venv", "a", status=0).stdout
    assert text.index("MES firmware 0x83") < text.index("Installed s")
    for task in (["recommend"], ["check", "--python", "a", "--stages", "link", "devices"]):
        assert "MES firmware 0x83" in project.run(*task).stdout
    shutil.rmtree(project.sysroot / "sys")
    check = install(project)["check"]
    assert (check["passed"], check["failures"]) == (False, [])
    assert "no AMD GPU" in check["not_checked"]


def test_a_venv_that_fails_its_check_says_so_and_offers_no_training(project, indexes, pypi):
    pypi.add("playground", "1", {"jax.py": "raise RuntimeError('Memory access fault by GPU')"})
    indexes(packages=["playground"])
    done = project.run("install", "s", "--venv", "a", status=1)
    assert "does not work here: devices failed" in done.stdout
    assert "train.py" not in done.stdout


def test_the_printed_training_runs_the_venvs_copy_and_names_the_gpu(project, indexes, pypi):
    pypi.add("playground", "1")
    indexes(packages=["playground"])
    printed = project.run("install", "s", "--venv", "my env", status=0).stdout
    copy = project.root / "my env/share/wheelproof/train.py"
    assert copy.read_text() == (CHECKOUT / "examples/train.py").read_text()
    assert "share/wheelproof/train.py" in read_manifest(project.root / "my env", "").files
    copy.write_text(SHOW)
    done = project.call("bash", "-ec", "cd /\n" + printed[printed.index("source ") :], status=0)
    assert json.loads(done.stdout)["JAX_PLATFORMS"] == "rocm,cpu"


@pytest.mark.parametrize(("packages", "flags"), [([], []), (["playground"], ["--plain"])])
def test_no_training_without_playground_or_its_defaults(project, indexes, pypi, packages, flags):
    pypi.add("playground", "1")
    indexes(packages=packages)
    assert install(project, *flags)["train"] is None
    assert not (project.root / "my env/share").exists()


def test_the_shim_exists_once():
    sources = [*CHECKOUT.glob("scripts/wheelproof/**/*"), *CHECKOUT.glob("examples/*")]
    files = [path for path in sources if path.suffix in (".py", ".toml", ".jinja")]
    having = [path for path in files if "device_put_replicated = " in path.read_text()]
    assert having == [CHECKOUT / Path("scripts/wheelproof/diagnosis/catalogue.toml")]
