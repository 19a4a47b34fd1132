"""The released keys of each task's JSON, and the exit statuses."""

import json
import re
import shutil
import signal

import pytest

from release.released import RELEASE, assert_kept, data, keys
from support.machines import amd_gpu
from support.project import CHECKOUT, wait_until

KEYS = data("json-keys.json")
JAX = ["jax==0.9.1", "jaxlib==0.9.1"]
FULL_RUN = "results/cpu-jax0.11.1/20261225T111448Z-93f2d584.json"
REPORTED = "results/gfx1151-jax0.9.1/20260911-strix-halo-jax.json"


def assert_keys(case, output):
    assert_kept(KEYS[case], keys(output))


@pytest.fixture
def tiny(project, pypi):
    """A set called `tiny`, of wheels that hold next to nothing."""
    for version in ("0.9.1", "0.9.2"):
        for name in ("jax", "jaxlib"):
            pypi.add(name, version, {f"{name}/__init__.py": f"__version__ = {version!r}"})
    project.session("tiny", JAX)


@pytest.fixture
def results(project):
    shutil.copytree(RELEASE / "results", project.root / "results")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"diff {FULL_RUN} {REPORTED}", 0),
        ("matrix", 0),
        ("matrix --check", 1),
        (f"report {FULL_RUN}", 0),
        ("site", 0),
        ("validate", 2),  # One of the records is from a simulated machine.
    ],
)
def test_tasks_that_read_records(project, results, line, status):
    assert_keys(line, project.json(*line.split(), status=status))


def test_recommend(project, results):
    """Only a set with a session file is recommended, so give the report's set one."""
    session = project.copy_session("gfx1151-jax0.11.1", "https://example.org/")
    (report,) = (project.root / "results" / session.stem).glob("*.json")
    report.write_text(re.sub(r'https://repo[^"]*', "https://example.org/", report.read_text()))
    line = "recommend --target gfx1151"
    assert_keys(line, project.json(*line.split(), status=0))


def test_a_set_for_training_is_one_to_try_until_it_has_trained_the_robot_too(project, results):
    line = "recommend --target cpu --need mjx ppo"
    project.copy_session("cpu-jax0.11.1")
    released = project.json(*line.split(), status=0)
    assert released["best"] is None
    assert "ppo_robot is untested" in released["why_try"]["cpu-jax0.11.1"]
    folder = "results/cpu-jax0.11.1"
    shutil.copytree(CHECKOUT / folder, project.root / folder, dirs_exist_ok=True)
    assert_keys(line, project.json(*line.split(), status=0))


@pytest.mark.parametrize(
    "line",
    [
        "install tiny --venv mine",
        "new-session other --like tiny",
        "run tiny --no-gpu",
        "sets",
        "sets tiny --resolve",
    ],
)
def test_tasks_that_read_sets(project, tiny, line):
    status = 1 if line.startswith("install") else 0  # That JAX is empty, and fails the check.
    assert_keys(line, project.json(*line.split(), status=status))


def test_run_and_replay(project, tiny):
    project.write("p.py", "import os; assert os.environ['K'] != 'a=b'")
    stages = ["--stages", "link", "--script", "p.py"]
    done = project.json("run", "tiny", *stages, "--env", "K=a=b", "--env", "L=", status=1)
    assert_keys("run", done)
    # The value reaches the program and a replay, but is not known to be safe to publish.
    assert done["record"]["set"]["env"] == {"K": "<secret>", "L": ""}
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "fail"}
    assert_keys("replay", project.json("replay", done["path"], "--yes", status=0))
    project.run("replay", done["path"], "--yes", "--script", "p.py", status=1)
    assert project.stage("script").error.startswith("AssertionError")


def test_stages_are_named_in_a_list_or_with_commas(project, tiny):
    project.run("run", "tiny", "--stages", "link", "sort,fft", "--stages", "devices", status=1)
    assert_kept(["link", "devices", "fft", "sort"], project.statuses())


@pytest.mark.processes
def test_check_and_its_lines(project):
    amd_gpu(project.sysroot)
    script = project.write("p.py", "1 / 0")
    flags = ["--platform", "rocm", "--label", "mine", "--image", "jax:1", "--sweep"]
    assert_keys("check", project.json("check", "--script", script, *flags, status=1))
    plain, swept, *_ = (project.root / "results/results.jsonl").read_text().splitlines()
    assert_keys("results.jsonl", json.loads(plain))
    assert_keys("results.jsonl of a sweep", json.loads(swept))


def test_bench(project, pypi, tiny):
    """Each size fails, as the wheels cannot compute."""
    modules = ("mujoco", "mujoco/mjx", "mujoco_playground", "brax")
    pypi.add("playground", "1", {f"{module}/__init__.py": "" for module in modules})
    project.session("tiny", [*JAX, "playground"])
    done = project.json("bench", "tiny", "--envs", "1,2", "3", "--set-env", "K=V", status=1)
    assert_keys("bench", done)
    assert [figure["environments"] for figure in done["record"]["throughput"]] == [1, 2, 3]


def test_bisect(project, tiny):
    project.write("p.py", "from importlib.metadata import version; assert version('jax') < '0.9.2'")
    ends = ["--good", "0.9.1", "--bad", "0.9.2"]
    assert_keys("bisect", project.json("bisect", "tiny", "--script", "p.py", *ends, status=0))


def test_docs(project):
    shutil.copytree(CHECKOUT / "docs", project.root / "docs")
    assert_keys("docs", project.json("docs", "--check", status=1))


@pytest.mark.processes
def test_doctor(project):
    amd_gpu(project.sysroot, mes=0x83)  # Firmware that is known to be broken.
    assert_keys("doctor", project.json("doctor", status=1))


def test_explain(project):
    log = "ImportError: libhipblas.so.3: cannot open shared object file: No such file or directory"
    assert_keys("explain", project.json("explain", "-", stdin=log, status=0))


def test_import(project):
    assert_keys("import", project.json("import", RELEASE / "results.jsonl", status=0))


@pytest.mark.processes
def test_submit(project, results):
    project.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    project.call("git", "init", status=0)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    project.call("git", *author, "commit", "--allow-empty", "-m", "Start", status=0)
    assert_keys("submit", project.json("submit", FULL_RUN, "--dry-run", status=0))


def test_bad_input_is_status_2(project):
    assert_keys("error", project.json("run", "no-such-set", status=2))


def test_a_machine_that_cannot_judge_is_status_3(project, tiny):
    project.session("tiny", JAX, 'target = "gfx1151"', platform="rocm")
    assert_keys("error", project.json("run", "tiny", status=3))


@pytest.mark.processes
def test_a_signal_is_128_and_its_number(project):
    checker = project.start(*project.script("open('started', 'w'); time.sleep(600)"))
    wait_until((project.root / "started").exists)
    checker.terminate()
    assert checker.wait(60) == 128 + signal.SIGTERM
