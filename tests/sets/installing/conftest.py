import pytest

from support.machines import amd_gpu
from support.records import record, stage
from wheelproof.sets.model import Package
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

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

    def define(more="", packages=(), target="gfx1151", draws_in=False):
        """With `draws_in` it names only `rocm`, as real sets do. uv takes far longer over that."""
        plugin = [f"jax-rocm7-{part}==0.9.2+rocm{ROCM}" for part in ("plugin", "pjrt")]
        rocm = ["rocm[libraries]"] if draws_in else ["rocm-sdk-core", "rocm-sdk-libraries-gfx1151"]
        on_index = [*(f"{name}=={ROCM}" for name in rocm), *plugin]
        rest = f'target = "{target}"\n{more}\n[[index]]\nurl = "{amd.url}"\npackages = {on_index}\n'
        project.session("s", ["jax==0.9.2", "jaxlib==0.9.2", *packages], rest, "rocm")

    define()
    return define


@pytest.fixture
def passing_run(project, indexes):
    """Return a function that keeps a made-up passing run of `s`."""

    def keep(*failing, helper="1", **changes):
        wheel_set = find_set(Workspace(project.root), "s")
        versions = wheel_set.pins | {"helper": helper}
        usual = {
            "set": wheel_set,
            "stages": [stage("devices", "ok"), stage("matmul", "ok"), *failing],
            "packages": [Package(name, version, "pypi") for name, version in versions.items()],
        }
        made = record(**usual | changes)
        project.keep(made)
        return made

    return keep
