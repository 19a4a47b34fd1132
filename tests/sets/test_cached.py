"""A second run of a set: with its indexes, and with no network."""

import pytest

from support.machines import amd_gpu

NIGHTLY = "7.14.0a20260608"
PLUGIN = ["jax-rocm7-plugin", "jax-rocm7-pjrt"]


@pytest.fixture(autouse=True)
def indexes(project, pypi, amd):
    """AMD's packages and JAX, and caches that start cold."""
    pypi.add("rocm-sdk-core", NIGHTLY, {"placeholder": ""})
    for name in ("jax", "jaxlib"):
        pypi.add(name, "0.9.2")
    amd.add_rocm(NIGHTLY)
    for name in PLUGIN:
        amd.add(name, f"0.9.2+rocm{NIGHTLY}", {f"jax_plugins/xla_rocm7/{name}": ""})
    amd_gpu(project.sysroot)
    project.write("program.py", "import _rocm_sdk_core")
    project.env["XDG_CACHE_HOME"] = str(project.root / "cache")
    project.env["UV_CACHE_DIR"] = str(project.root / "cache/uv")


def session(project, amd, *, nightly=False, draws_in=False):
    packages = [f"rocm[libraries]=={NIGHTLY}", *(f"{n}==0.9.2+rocm{NIGHTLY}" for n in PLUGIN)]
    if nightly:
        packages = ["rocm[libraries]", *PLUGIN]
    if not draws_in:  # Each that is drawn in takes one more run of uv.
        packages += ["rocm-sdk-core", "rocm-sdk-libraries-gfx1151"]
    rest = f'target = "gfx1151"\nnightly = {str(nightly).lower()}\n'
    rest += f'[[index]]\nurl = "{amd.url}"\npackages = {packages}'
    project.session("s", ["jax", "jaxlib"], rest, "rocm")


def run(project, status, **env):
    return project.run("run", "s", "--script", "program.py", status=status, **env)


def test_a_second_run_downloads_only_a_wheel_that_was_replaced(project, amd, pypi):
    session(project, amd)
    run(project, 0)
    assert len({*amd.downloads, *pypi.downloads}) >= len(project.records()[0].record.packages)
    amd.downloads.clear()
    pypi.downloads.clear()
    amd.add("rocm-sdk-core", NIGHTLY, {"rebuilt.py": ""})
    project.write("program.py", "import rebuilt")
    run(project, 0)
    replaced = f"rocm_sdk_core-{NIGHTLY}-py3-none-any.whl"
    assert {*amd.downloads, *pypi.downloads} == {replaced}


@pytest.mark.parametrize("nightly", [False, True], ids=["pinned", "nightly"])
def test_a_set_that_was_linked_once_runs_with_its_indexes_stopped(project, amd, pypi, nightly):
    session(project, amd, nightly=nightly, draws_in=nightly)
    project.run("run", "s", "--no-gpu", status=0)
    amd.stop()
    pypi.stop()
    run(project, 0, UV_OFFLINE="1")
    online, offline = (stored.record for stored in project.records())
    assert (offline.set, offline.packages) == (online.set, online.packages)
    assert project.statuses() == {"install": "ok", "script": "ok"}


@pytest.mark.parametrize("nightly", [False, True], ids=["pinned", "nightly"])
def test_a_cold_cache_is_no_result_and_no_index_is_asked(project, amd, pypi, nightly):
    session(project, amd, nightly=nightly)
    assert "what is cached is not enough" in run(project, 3, UV_OFFLINE="true").stderr
    assert amd.requests == pypi.requests == project.records() == []


def test_a_pin_that_the_cached_page_lacks_is_no_result(project, pypi):
    project.session("s", ["jax==0.9.3"])
    run(project, 3)
    pypi.add("jax", "0.9.3")
    assert "what is cached is not enough" in run(project, 3, UV_OFFLINE="1").stderr
    assert project.records() == []
