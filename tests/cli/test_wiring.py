"""The launcher, and the ways to start wheelproof without it."""

import shlex
import shutil
import sys

import pytest
from uv import find_uv_bin

from support.project import CHECKOUT
from support.wiring import RUN, hints_in, tiny_set


@pytest.mark.processes
def test_the_launcher_execs_and_leaves_the_callers_venv(project):
    show = "import os; print(os.getpid(), os.environ['VIRTUAL_ENV'])"
    process = project.start(sys.executable, RUN, "python", "-c", show, VIRTUAL_ENV="/mine")
    assert process.communicate(timeout=120)[0].split() == [str(process.pid), "/mine"]


@pytest.mark.wheels
def test_the_wiring_needs_only_nox_invoke_and_uv(project, amd):
    project.call(find_uv_bin(), "venv", "--python", sys.executable, "bare", status=0)
    install = [find_uv_bin(), "pip", "install", "--python", "bare"]
    project.call(*install, "invoke", "uv", status=0)
    project.call("bare/bin/invoke", "-r", CHECKOUT, "matrix", "site", status=0)
    project.call(*install, "nox", status=0)
    project.env["UV_DEFAULT_INDEX"] = amd.url
    project.env["PATH"] = f"{project.root}/bare/bin:{project.env['PATH']}"
    tiny_set(project, amd, "gpu", 'target = "gfx1151"', platform="rocm")
    nox = ["nox", "-f", str(CHECKOUT / "noxfile.py")]
    assert "no AMD GPU" in project.call(*nox, "-s", "gpu", status=1).stderr
    assert f"usage: {shlex.join(nox)} " in project.call(*nox, "--", "--help", status=0).stdout
    assert project.call("sh", "-c", f"{shlex.join(nox)} -l | true").stderr == ""

    [hint] = hints_in(project.call("invoke", "-r", CHECKOUT, "run", "nope", status=2).stderr)
    assert hint == shlex.join(["invoke", "-r", str(CHECKOUT), "sets", "--all"])
    project.call("sh", "-c", hint, status=0)
    in_clone = project.call("sh", "-c", 'cd "$0" && inv run nope', CHECKOUT, status=2)
    assert hints_in(in_clone.stderr) == ["inv sets --all"]


@pytest.mark.wheels
def test_the_installed_package_holds_the_sets_and_the_results(project):
    source = project.root / "source"
    shutil.copytree(
        CHECKOUT, source, ignore=shutil.ignore_patterns(".tools", ".git", ".*_cache", ".venv")
    )
    project.write("source/results/results.jsonl", "private")
    project.call(find_uv_bin(), "venv", "--python", sys.executable, "own", status=0)
    project.call(find_uv_bin(), "pip", "install", "--python", "own", source, status=0, timeout=600)
    shutil.rmtree(source)
    del project.env["WHEELPROOF_ROOT"]
    answer = project.call("own/bin/wheelproof", "recommend", "--target", "gfx1151", status=0).stdout
    assert "\nown/bin/wheelproof install gfx1151-" in answer
    on_path = f"{project.root / 'own/bin'}:{project.env['PATH']}"
    assert "usage: wheelproof run " in project.call("wheelproof", "run", "-h", PATH=on_path).stdout
    project.session("tiny", ["jax==0.11.1"])  # A folder with sessions is no clone.
    printed = project.call("own/bin/wheelproof", "run", "tiny", "--no-gpu").text
    assert "Record: " in printed
    assert "submit" not in printed
    assert "works on a clone" in project.call("own/bin/wheelproof", "submit", status=2).stderr
    project.call("own/bin/wheelproof", "site", status=0)
    project.call(
        "own/bin/jaxcheck", "--platform=cpu", "--script", project.write("p.py", ""), status=0
    )
    project.call("own/bin/rocm-run", "--help", status=0)
    assert not list(project.root.glob("own/**/results.jsonl"))
