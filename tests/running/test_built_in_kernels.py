"""`link` fails where a plugin was built without kernels for the GPU. The libraries are made up."""

import shutil
import struct
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import pytest
import zstandard

from support.canned import COMPILED, EMULATED, CannedSource, raises, status_of
from wheelproof.backends import DEVICE
from wheelproof.host.probe import probe_host
from wheelproof.running.observer import Observer
from wheelproof.running.user_venv import check_device
from wheelproof.sets.model import WheelSet

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

PJRT = "jax_plugins/xla_rocm7/xla_rocm_plugin.so"
LINALG, SOLVER = "jax_rocm7_plugin/_linalg.so", "jax_rocm7_plugin/_solver.so"
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def plain(*targets):
    names = ["host-x86_64-unknown-linux-gnu-"]
    names += [f"hipv4-amdgcn-amd-amdhsa--{target}" for target in targets]
    head = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names))
    for number, name in enumerate(names):
        head += struct.pack("<QQQ", 1024 + 4 * number, 4, len(name)) + name.encode()
    return head.ljust(1024, b"\0") + b"code" * len(names)


def compressed(*targets, version=3, method=1):
    bundle = plain(*targets)
    data = zstandard.compress(bundle)
    head = struct.Struct("<4sHHIIQ" if version == 2 else "<4sHHQQQ")
    return head.pack(b"CCOB", version, method, head.size + len(data), len(bundle), 0) + data


def write_library(path, *bundles, also=""):
    """Write an ELF file with these bundles, padded as the linker pads them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = also
    for bundle in bundles:
        source += f'\n.section .hip_fatbin,"a"\n.balign 4096\n.byte {",".join(map(str, bundle))}'
    command = ["cc", "-c", "-x", "assembler", "-o", path, "-"]
    subprocess.run(command, input=source + "\n", text=True, check=True)


@dataclass(frozen=True)
class Installed(CannedSource):
    paths: list[Path] = field(default_factory=list)
    target: str | None = "gfx1151"

    def prepare(self, request, scratch, observer):
        prepared = super().prepare(request, scratch, observer)
        subject = replace(
            prepared.subject,
            wheel_set=msgspec.structs.replace(prepared.subject.wheel_set, target=self.target),
            venv=replace(prepared.subject.venv, paths=self.paths),
        )
        return replace(prepared, subject=subject)


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site-packages"


@pytest.fixture
def link(canned, site):
    """Run `link`, and return its result."""

    def run(paths=(site,), **facts):
        source = Installed(paths=list(paths), **facts)
        return canned.go("link", source=source).stored.record.stage("link")

    return run


LACKING = compressed("gfx1100")


@pytest.mark.parametrize(
    ("gpu", "bundles", "cause"),
    [
        ("gfx1151", [LACKING, LACKING], "no-kernels"),
        ("gfx1151", [plain("gfx1100"), plain("gfx1150")], "no-kernels"),
        ("gfx1151", [compressed("gfx1100", version=2)], "no-kernels"),
        ("gfx1151", [compressed("gfx1100", "gfx1151")], None),
        # Some kernels may be meant for a few GPUs alone.
        ("gfx1151", [LACKING, plain("gfx942"), compressed("gfx1151")], None),
        ("gfx1151", [compressed("gfx11-generic")], None),
        ("gfx1151", [compressed("gfx10-3-generic", "gfx12-generic")], "no-kernels"),
        ("gfx906", [compressed("gfx9-4-generic")], "no-kernels"),
        ("gfx950", [compressed("gfx9-4-generic:xnack-")], None),
        ("gfx90a", [compressed("gfx90a:sramecc+:xnack+")], None),
        ("gfx90a", [compressed("gfx908:xnack-")], "no-kernels"),
        ("gfx1154", [LACKING], "no-kernels"),
        # What cannot be known is no failure.
        ("gfx1154", [compressed("gfx11-generic")], None),
        ("gfx1151", [compressed("gfx11-5-generic")], None),
        ("gfx1151", [compressed("gfx1100", "amdgcnspirv")], None),
        (None, [LACKING], None),
        ("gfx1151", [], None),
        ("gfx1151", [plain()], None),
        ("gfx1151", [bytes(64)], None),
        ("gfx1151", [LACKING, b"a new format"], None),
        ("gfx1151", [LACKING, compressed("gfx1100", version=9)], None),
        ("gfx1151", [LACKING, compressed("gfx1100", method=7)], None),
        ("gfx1151", [LACKING[:32] + bytes(len(LACKING) - 32)], None),
        ("gfx1151", [LACKING[:8] + bytes(8) + LACKING[16:]], None),
        ("gfx1151", [plain("gfx1100")[:24] + b"\xff" * 64], None),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_a_library_fails_only_if_it_surely_lacks_the_gpu(link, site, gpu, bundles, cause):
    write_library(site / PJRT, *bundles)
    assert link(target=gpu).cause == cause


def test_kernels_that_are_kept_outside_the_library_are_not_judged(link, site):
    write_library(site / PJRT, LACKING, also=".section .rocm_kpack_ref\n.byte 1")
    assert link().status == "ok"


def test_a_damaged_library_is_left_to_the_loader(link, site):
    write_library(site / LINALG, LACKING)
    (site / SOLVER).write_bytes((site / LINALG).read_bytes()[:100])
    assert link().status == "ok"


def test_each_wheel_needs_kernels_but_not_each_library(link, site):
    write_library(site / PJRT, compressed("gfx1151"))
    write_library(site / LINALG, compressed("gfx1100", "gfx942"))
    write_library(site / SOLVER)
    stage = link()
    assert stage.error == (
        "the plugin has no built-in kernels for gfx1151: "
        "jax_rocm7_plugin has them only for gfx942, gfx1100"
    )
    assert "gfx1151" in stage.explanation
    write_library(site / SOLVER, compressed("gfx1151"))
    assert link().status == "ok"


def test_a_plugin_that_another_one_hides_does_not_count(link, site, tmp_path):
    write_library(site / PJRT, compressed("gfx1151"))
    write_library(tmp_path / "system" / PJRT, LACKING)
    assert link([site, tmp_path / "system"]).status == "ok"
    assert link([tmp_path / "system", site]).status == "fail"


@pytest.mark.parametrize(
    ("gpu", "env", "status"),
    [
        ("gfx1151", {OVERRIDE: "11.0.0"}, "ok"),
        ("gfx1100", {OVERRIDE: "11.5.1"}, "fail"),
        ("gfx1151", {OVERRIDE: "eleven"}, "ok"),
        ("gfx1151", {f"{OVERRIDE}_1": "11.0.0"}, "ok"),
    ],
)
def test_the_gpu_is_what_it_runs_as(link, site, gpu, env, status):
    write_library(site / PJRT, LACKING)
    assert link(target=gpu, env=env).status == status


@pytest.mark.parametrize("backend", [COMPILED, EMULATED], ids=lambda backend: backend.kind)
def test_without_a_gpu_the_run_ends_there(canned, site, backend):
    write_library(site / PJRT, LACKING)
    result = canned.go("link matmul", source=Installed(paths=[site]), backend=backend)
    assert canned.verdicts() == {
        "link": ("fail", "no-kernels"),
        "matmul": ("skipped", "prerequisite"),
    }
    assert (status_of(result), canned.launched) == (1, [])


@pytest.mark.parametrize("backend", [COMPILED, EMULATED], ids=lambda backend: backend.kind)
def test_without_a_gpu_kernels_alone_are_no_pass(canned, site, backend):
    write_library(site / PJRT, compressed("gfx1151"))
    canned.go("link matmul", source=Installed(paths=[site]), backend=backend)
    assert [status for status, _ in canned.verdicts().values()] == ["skipped", "ok"]


def test_on_a_gpu_the_other_stages_run_and_keep_their_own_causes(canned, site):
    write_library(site / PJRT, LACKING)
    canned.outcomes["link"] = raises("not found: libamdhip64.so.7", cause="missing-library")
    canned.outcomes["devices"] = raises("something odd", phase="opening")
    canned.go("link devices", source=Installed(paths=[site]), backend=DEVICE)
    assert canned.verdicts() == {
        "link": ("fail", "no-kernels"),
        "devices": ("fail", "missing-library"),
    }


@pytest.mark.processes
@pytest.mark.usefixtures("canned")  # For its made-up machine.
def test_install_checks_for_the_sets_gpu_on_a_machine_that_lacks_it(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    write_library(next(tmp_path.glob("venv/lib/*/site-packages")) / PJRT, LACKING)
    wheel_set = WheelSet(name="a", platform="rocm", target="gfx1151", python="3.12")
    check = check_device(wheel_set, tmp_path / "venv/bin/python", {}, probe_host(), Observer())
    assert [(stage.name, stage.cause) for stage in check.failures] == [("link", "no-kernels")]
