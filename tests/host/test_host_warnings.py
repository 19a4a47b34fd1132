"""What is known to be bad about a machine is said before its GPU is opened."""

import pytest

from support.machines import amd_gpu
from wheelproof.cli.risks import warn_of_host
from wheelproof.cli.terminal import Terminal
from wheelproof.host.model import Gpu, Host

FIRMWARE = "warning: MES firmware 0x83 hangs the GPU\nfix: Install another linux-firmware"
BAD = Gpu(vendor="amd", name="GPU", target="gfx1151", mes_firmware="0x83", cwsr_size=False)
HOST = Host(system="Linux", system_rocm="7.1.1", gpus=[BAD, BAD])


def test_each_fact_is_said_once(capsys):
    warn_of_host(HOST, "gfx1151", Terminal())
    said = capsys.readouterr().out
    assert FIRMWARE in said
    assert (said.count("warning: "), said.count("fix: ")) == (2, 2)
    assert "system ROCm" not in said


def test_a_system_rocm_counts_for_wheels_that_use_it(capsys):
    warn_of_host(HOST, "gfx1151", Terminal(), uses_system_rocm=True)
    assert capsys.readouterr().out.count("this system ROCm is known to fail") == 1


@pytest.mark.parametrize("target", ["gfx1201", "cpu", None])
def test_nothing_is_said_for_another_target(capsys, target):
    warn_of_host(HOST, target, Terminal(), uses_system_rocm=True)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("command", "warns"),
    [
        ("run s", True),
        ("bench s", True),
        ("hunt s --seconds 1", True),
        ("bisect s --good 1.0 --bad 2.0 --stage matmul", True),
        ("run s --no-gpu", False),
        ("run s --compile-only", False),
        ("hunt s --seconds 1 --compile-only", False),
        ("bisect s --good 1.0 --bad 2.0 --stage matmul --compile-only", False),
        ("bisect s --good 1.0 --bad 2.0 --stage link", False),
    ],
)
def test_the_commands_that_open_the_gpu_warn_first(project, pypi, command, warns):
    for version in ("1.0", "2.0"):
        pypi.add("jax", version)
    # The index lacks playground, so each command ends when it comes to install.
    project.session("s", ["jax==1.0", "playground"], 'target = "gfx1151"', "rocm")
    amd_gpu(project.sysroot, mes=0x83)
    done = project.run(*command.split())
    assert pypi.requests, done.text
    assert done.stdout.count(FIRMWARE) == warns
