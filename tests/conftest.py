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
from support.project import CHECKOUT, Project  # noqa: E402
from wheelproof.compiling.stand_ins import required_libraries  # noqa: E402

# Most tests are about the plain packages, and share a venv with those of install's defaults.
os.environ["WHEELPROOF_DEFAULTS"] = "off"

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "project" in item.fixturenames:
            item.add_marker("processes")
    # Files with real wheels take minutes each. Started last, one would keep all workers waiting.
    slow = {item.path for item in items if item.get_closest_marker("wheels")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def _tools():
    """Install them now, before a test points uv at a stand-in for PyPI."""
    subprocess.run([CHECKOUT / "scripts/run", "wheelproof", "--version"], check=True, timeout=900)


@pytest.fixture
def project(tmp_path, _tools):
    """An empty workspace on a machine with no GPU, whatever this one has."""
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
        done = builder.run("install", venv.name, "--venv", venv, status=0, timeout=900)
        Path(f"{venv}.txt").write_text(done.stdout)

    return lambda name: made_once(name, install)


@pytest.fixture(scope="session")
def rocm_venv(made_once):
    """PyPI's real ROCm plugin, with the stand-in GPU where ROCm's wheels put their libraries."""

    def install(venv):
        builder = Project(Path(f"{venv}-builder"))
        with LoopbackIndex(missing=403) as index:
            index.add_rocm(stand_in.ROCM_VERSION, files=stand_in.DRIVER_FILES)
            stand_in.copy_session(builder, index)
            builder.run("install", stand_in.SET, "--venv", venv, "--plain", status=0, timeout=900)
        site = stand_in.site_packages(venv)
        stand_in.build_libraries(required_libraries(site), site / stand_in.ROCM_FOLDER)

    return made_once("rocm-venv", install)


@pytest.fixture(scope="session")
def jax_venv(real_venv):
    return real_venv("cpu-jax0.11.1")
