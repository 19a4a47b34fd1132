"""What --emulate refuses before any download, which sets it chooses, and where it is suggested."""

import pytest

from support.machines import amd_gpu
from support.project import CHECKOUT
from support.stand_in import needs_the_emulator
from support.wiring import tiny_set

pytestmark = needs_the_emulator


def radeon_set(project, pypi, name, target="gfx1151", rest=""):
    tiny_set(project, pypi, name, f'target = "{target}"\n{rest}', "rocm")


@pytest.mark.parametrize(
    ("platform", "rest", "problem", "remedy"),
    [
        ("rocm", 'target = "gfx942"', "gfx942 is not emulated", "Use --compile-only"),
        ("cpu", "", "only JAX on ROCm is emulated", "Leave out --emulate"),
        ("cuda", "", "only JAX on ROCm is emulated", "Leave out --emulate"),
        ("rocm", 'target = "gfx1151"', "needs a C compiler", "apt install gcc"),
    ],
)
def test_what_cannot_be_emulated_ends_at_once(project, pypi, platform, rest, problem, remedy):
    tiny_set(project, pypi, "s", rest, platform)
    done = project.run("run", "s", "--emulate", status=3, PATH=str(project.root))
    assert problem in done.stderr
    assert remedy in done.stderr
    assert (pypi.requests, project.records()) == ([], [])


def test_an_old_compiler_or_a_limit_on_addresses_ends_it_at_once(project, pypi):
    radeon_set(project, pypi, "s")
    project.write("old/cc", "#!/bin/sh\necho unknown standard >&2; exit 1\n").chmod(0o755)
    path = f"{project.root / 'old'}:{project.env['PATH']}"
    assert "needs gcc 11" in project.run("run", "s", "--emulate", status=3, PATH=path).stderr

    limited = ["sh", "-c", 'ulimit -v 64000000; exec "$@"', "-", CHECKOUT / "scripts/run"]
    done = project.call(*limited, "wheelproof", "run", "s", "--emulate", status=3)
    assert "ulimit -v" in done.stderr
    assert pypi.requests == []


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("--script p.py --with six --venv v", "--with would change the venv"),
        ("--venv v", "--emulate builds a venv of its own"),
    ],
)
def test_bad_usage(project, pypi, line, problem):
    radeon_set(project, pypi, "s")
    project.write("p.py", "")
    assert problem in project.run("run", "s", "--emulate", *line.split(), status=2).stderr
    assert pypi.requests == []


@pytest.mark.parametrize(("target", "is_emulated"), [("gfx1151", True), ("gfx942", False)])
def test_a_run_that_lacks_its_gpu_suggests_emulation(project, pypi, target, is_emulated):
    radeon_set(project, pypi, "s", target)
    assert ("run s --emulate`" in project.run("run", "s", status=3).stderr) == is_emulated
    hint = project.run("run", "s", "--command", "pytest", status=3).stderr
    assert ("Add --emulate" in hint) == is_emulated


@pytest.mark.parametrize(
    ("gpu", "line", "heading"),
    [
        (None, "", "\nhalo\n"),
        (110000, "", "navi\n"),
        (90402, "--all", "Testing 1 set: halo\n"),
        (None, "navi --all", "Testing 1 set: navi\n"),
    ],
)
def test_the_sets_that_it_chooses_can_be_emulated(project, pypi, gpu, line, heading):
    tiny_set(project, pypi, "cpu")
    radeon_set(project, pypi, "halo", rest="system_rocm = true")
    radeon_set(project, pypi, "navi", "gfx1100")
    project.session("onnx", ["onnxruntime"], 'target = "gfx1151"', "rocm")
    if gpu:
        amd_gpu(project.sysroot, gpu)
    # With no compiler on PATH, each run ends as soon as it has begun.
    done = project.run("run", *line.split(), "--emulate", status=3, PATH=str(project.root))
    assert heading in done.stdout
    assert "needs a C compiler" in done.text
