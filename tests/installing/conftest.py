import pytest
from msgspec.structs import replace

from support.machines import amd_gpu
from support.records import stage

ROCM = "7.13.0"


@pytest.fixture
def indexes(project, pypi, amd):
    """A Strix Halo, and a set `s` of small wheels. PyPI has placeholders, as the real one does."""
    del project.env["WHEELPROOF_DEFAULTS"]
    for name in ("rocm", "rocm-sdk-core", "rocm-sdk-libraries-gfx1151"):
        for version in (ROCM, "99"):
            pypi.add(name, version, {"placeholder": ""})
    pypi.add("jax", "0.9.2", requires=["helper"])
    pypi.add("helper", "1", {"helper.py": ""})
    pypi.add("jaxlib", "0.9.2")
    amd.add_rocm(ROCM, files={"_rocm_sdk_core/lib/llvm/bin/ld.lld": ""})
    for part in ("plugin", "pjrt"):
        amd.add(f"jax-rocm7-{part}", f"0.9.2+rocm{ROCM}", {f"jax_plugins/xla_rocm7/{part}": ""})
    amd_gpu(project.sysroot)

    def define(more="", packages=(), target="gfx1151"):
        plugin = [f"jax-rocm7-{part}==0.9.2+rocm{ROCM}" for part in ("plugin", "pjrt")]
        on_index = [f"rocm[libraries]=={ROCM}", *plugin]
        rest = f'target = "{target}"\n{more}\n[[index]]\nurl = "{amd.url}"\npackages = {on_index}\n'
        project.session("s", ["jax==0.9.2", "jaxlib==0.9.2", *packages], rest, "rocm")

    define()
    return define


@pytest.fixture
def passing_run(project, indexes):
    """Return a function that keeps a passing run of `s`, with the packages that it has today."""

    def keep(*failing, **changes):
        project.run("run", "s", "--stages", "link", status=0)
        stored = project.records()[-1]
        stored.path.unlink()
        stages = [stage("devices", "ok"), stage("matmul", "ok"), *failing]
        record = replace(stored.record, **{"kind": "run", "stages": stages} | changes)
        project.keep(record)
        return record

    return keep
