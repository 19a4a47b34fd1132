import fcntl
import os
import subprocess
from pathlib import Path

import hypothesis
import pytest

pytest.register_assert_rewrite("support")

from support import stand_in  # noqa: E402
from support.canned import Canned  # noqa: E402
from support.index import LoopbackIndex  # noqa: E402
from support.project import CHECKOUT, Project, bytecode_on_demand  # noqa: E402
from wheelproof.compiling.stand_ins import required_libraries  # noqa: E402
from wheelproof.guard.process import Guarded  # noqa: E402

# Most tests are about the plain packages, and share a venv with those of install's defaults.
os.environ["WHEELPROOF_DEFAULTS"] = "off"
# The shared venvs get their bytecode as it is imported.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


# Each takes a minute or more. Started late, one would keep the other workers waiting.
LONGEST_FIRST = [
    "stages/test_stages.py",
    "investigating/test_real_venvs.py",
    "running/test_with_jax.py",
    "sets/installing/test_training.py",
    "stages/test_robots.py",
]


def is_slow(item):
    return bool(item.get_closest_marker("wheels") or item.get_closest_marker("processes"))


def pytest_collection_modifyitems(items):
    for item in items:
        if "pypi" in item.fixturenames:  # It is there for uv.
            item.add_marker("processes")
    first = [CHECKOUT / "tests" / name for name in LONGEST_FIRST]
    assert all(path.exists() for path in first), "a file in LONGEST_FIRST has moved"
    first += [item.path for item in items if item.get_closest_marker("wheels")]
    first += [item.path for item in items if is_slow(item)]
    places = {path: place for place, path in enumerate(dict.fromkeys(first))}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def refuse_to_start(*_, **__):
    pytest.fail("this test starts a process, so it is slow: mark it `@pytest.mark.processes`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keep `nox -s quick` quick: only a marked test may start the guard, uv or a command."""
    with pytest.MonkeyPatch.context() as patch:
        if not is_slow(item):
            # Not `__init__`: on a machine with a GPU, any command may ask the vendor's tools.
            patch.setattr(Guarded, "watch", refuse_to_start)
            patch.setattr(Project, "start", refuse_to_start)
        return (yield)


@pytest.fixture(scope="session")
def _tools():
    """Install them now, before a test points uv at a stand-in for PyPI."""
    subprocess.run([CHECKOUT / "scripts/run", "wheelproof", "--version"], check=True, timeout=900)


@pytest.fixture
def project(tmp_path, request):
    """An empty workspace on a machine with no GPU, whatever this one has."""
    if is_slow(request.node):
        request.getfixturevalue("_tools")
    project = Project(tmp_path / "a project")
    yield project
    project.stop_all()


@pytest.fixture
def amd():
    """An index that behaves as AMD's do."""
    with LoopbackIndex(missing=403) as index:
        yield index


@pytest.fixture
def pypi(project, tmp_path_factory):
    """A stand-in for PyPI, which the project then uses."""
    with LoopbackIndex(missing=404) as index:
        index.add("pip", "1.0")
        project.env["UV_DEFAULT_INDEX"] = index.url
        # Ports recur, so a shared cache could supply another test's wheel of the same name.
        project.env["UV_CACHE_DIR"] = str(tmp_path_factory.mktemp("uv"))
        yield index


@pytest.fixture
def canned(tmp_path, monkeypatch):
    """The pipeline, with canned outcomes on a made-up machine."""
    for variable in ("WHEELPROOF_SYSROOT", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "machine"))
    monkeypatch.setenv("WHEELPROOF_LOCK", str(tmp_path / "gpu.lock"))
    monkeypatch.setattr("wheelproof.running.harness.SECONDS_BETWEEN_PROBES", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # A run saves after every stage.
    return Canned(tmp_path / "results")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, _tools):
    """Give the path of `name`, which `make(path)` fills once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def path_of(name, make):
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (shared / name).exists():
                make(shared / name)
        return shared / name

    return path_of


@pytest.fixture(scope="session")
def real_venv(made_once):
    """Build a set from PyPI with `wheelproof install`, once for all test processes.

    What `install` printed is beside the venv, in NAME.txt.
    """

    def install(venv):
        builder = Project(Path(f"{venv}-builder"))
        builder.copy_session(venv.name)
        with bytecode_on_demand():
            done = builder.run("install", venv.name, "--venv", venv, status=0, timeout=900)
        Path(f"{venv}.txt").write_text(done.stdout)

    return lambda name: made_once(name, install)


@pytest.fixture(scope="session")
def rocm_venv(made_once):
    """PyPI's real ROCm plugin, with the stand-in GPU where ROCm's wheels put their libraries."""

    def install(venv):
        builder = Project(Path(f"{venv}-builder"))
        with LoopbackIndex(missing=403) as index, bytecode_on_demand():
            index.add_rocm(stand_in.ROCM_VERSION, files=stand_in.DRIVER_FILES)
            stand_in.copy_session(builder, index)
            builder.run("install", stand_in.SET, "--venv", venv, "--plain", status=0, timeout=900)
        site = stand_in.site_packages(venv)
        stand_in.build_libraries(required_libraries(site), site / stand_in.ROCM_FOLDER)

    return made_once("rocm-venv", install)


@pytest.fixture(scope="session")
def jax_venv(real_venv):
    return real_venv("cpu-jax0.11.1")
