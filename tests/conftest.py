import fcntl
import os
import subprocess

import hypothesis
import pytest

pytest.register_assert_rewrite("support")

from support.index import LoopbackIndex  # noqa: E402
from support.project import CHECKOUT, Project  # noqa: E402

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
def pypi(project):
    """A stand-in for PyPI, which the project then uses."""
    with LoopbackIndex(missing=404) as index:
        index.add("pip", "1.0")
        project.env["UV_DEFAULT_INDEX"] = index.url
        yield index


@pytest.fixture(scope="session")
def real_venv(tmp_path_factory, _tools):
    """Build a set from PyPI with `wheelproof install`, once for all test processes.

    What `install` printed is beside the venv, in NAME.txt.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def build(name):
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (shared / name).exists():
                builder = Project(shared / f"{name}-builder")
                builder.copy_session(name)
                done = builder.run("install", name, "--venv", shared / name, status=0, timeout=900)
                (shared / f"{name}.txt").write_text(done.stdout)
        return shared / name

    return build


@pytest.fixture(scope="session")
def jax_venv(real_venv):
    return real_venv("cpu-jax0.11.1")
