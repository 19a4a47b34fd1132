"""A report on the user's own script: the install command, the script, and what ran it."""

import json
import re
from pathlib import Path

import pytest

from support.project import CHECKOUT, wait_until
from support.records import record, wheel_set
from wheelproof.pages.bug_report import bug_report
from wheelproof.records import checks, store
from wheelproof.records.model import Attempt
from wheelproof.records.store import MAX_SCRIPT_BYTES, Stored
from wheelproof.sets.model import Index, Package
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

FAILING = (
    "import os, jax\n# A private remark.\nassert os.environ['JAX_DUMP_IR_TO'] != 'a b', 'the bug'\n"
)


def blocks(report, language):
    return [text for _, text in re.findall(rf"(?ms)^(`{{3,}}){language}\n(.*?)\n\1$", report)]


def copies(project):
    return list(project.root.glob("results/*/*/script-*.txt"))


def report_on(project):
    return project.json("report", project.records()[-1].path, status=0)


@pytest.fixture
def failed(project):
    project.guard("1 / 0", status=1)
    return project


@pytest.fixture
def failed_in_a_set(project, pypi):
    pypi.add("jax", "1.0", {"jax/__init__.py": ""})
    project.session("s", ["jax==1.0"], '[env]\nJAX_DUMP_IR_TO = "a b"')
    project.run("run", "s", "--script", project.write("mine.py", FAILING), status=1)


@pytest.mark.usefixtures("failed_in_a_set")
def test_the_reports_commands_reproduce_a_script_that_is_gone(project):
    (project.root / "mine.py").unlink()
    done = project.run("report", "s", "--out", "bug", status=0)
    assert "holds your script" in done.stderr
    report = (project.root / "bug/report.md").read_text()
    assert (project.root / "bug/repro.py").read_text() == FAILING
    assert blocks(report, "python") == [FAILING.rstrip()]
    install, command, guarded = blocks(report, "sh")
    assert guarded == "wheelproof run s --script repro.py"
    path = f"{Path(project.command()[0]).parent}:{project.env['PATH']}"
    shell = f"cd bug\n{install}\nunset JAX_DUMP_IR_TO\n{command}"
    again = project.call("bash", "-ec", shell, status=1, PATH=path)
    assert "AssertionError: the bug" in again.stderr


@pytest.mark.usefixtures("failed_in_a_set")
def test_nothing_that_is_published_holds_the_script(project):
    project.run("matrix", status=0)
    project.run("site", status=0)
    published = filter(Path.is_file, project.root.glob("site/**/*"))
    for path in [project.root / "MATRIX.md", *published, project.records()[0].path]:
        assert "private remark" not in path.read_text()


@pytest.mark.processes
def test_a_record_is_sound_without_its_copy(failed):
    (copy,) = copies(failed)
    copy.unlink()
    assert ["simulated" in error.problem for error in checks.problems(failed.records()[0])] == [
        True
    ]
    answer = report_on(failed)
    assert answer["reproducer"] is None
    assert "no copy is beside this record" in answer["report"]


@pytest.mark.processes
def test_what_else_the_script_imports_is_named_and_not_installed(project):
    project.guard("import psutil\n1 / 0", status=1)
    report = report_on(project)["report"]
    assert "It also imports psutil==" in report
    assert "psutil" not in blocks(report, "sh")[0]


@pytest.mark.processes
def test_a_script_that_passes_leaves_no_copy(project):
    project.guard("", status=0)
    assert not project.records()[0].path.with_suffix("").exists()
    assert project.stage("script").attempts[0].script is None


@pytest.mark.processes
def test_the_copy_is_that_of_the_attempt_that_failed(project):
    project.guard("open(__file__, 'w').write('1 / 0  # second')", "--repeat", "3", status=1)
    assert report_on(project)["reproducer"] == "1 / 0  # second"
    assert len(copies(project)) == 1


@pytest.mark.processes
def test_the_copy_is_on_disk_before_the_script_can_take_the_machine_down(project):
    project.start(*project.script("open('started', 'w'); time.sleep(600)"))
    wait_until((project.root / "started").exists)
    stored = store.read(project.records()[0].path)
    stage = stored.record.stage("script")
    assert stage.status == "incomplete"
    assert "time.sleep(600)" in blocks(bug_report(stored, stage, []), "python")[0]


@pytest.mark.processes
def test_the_script_is_redacted_and_stays_text(project):
    source = "key = 'hunter2hunter2'\nopen('/home/someone/data')\n'''\n```\n# \x1b[2J@all\n'''"
    project.guard(source, status=1, MY_TOKEN="hunter2hunter2")
    answer = report_on(project)
    assert "key = '<secret>'\nopen('~/data')\n'''\n```\n# @all" in answer["reproducer"]
    assert blocks(answer["report"], "python") == [answer["reproducer"]]
    assert "have been replaced" in answer["report"]
    assert "jaxcheck --platform cpu --script repro.py" in answer["report"]
    assert "hunter2" not in copies(project)[0].read_text()


@pytest.mark.processes
@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"# coding: latin-1\r\n1 / 0  # \xe9", "# coding: latin-1\n1 / 0  # \xe9"),
        (b"\xef\xbb\xbf1 / 0", "1 / 0"),
        (b"'\xff'", "'\ufffd'"),
    ],
)
def test_a_script_in_any_encoding(project, data, text):
    path = project.root / "odd.py"
    path.write_bytes(data)
    project.run("check", "--platform", "cpu", "--script", path, status=1)
    assert report_on(project)["reproducer"] == text


@pytest.mark.processes
def test_a_script_over_the_limit_is_left_out(project):
    project.guard("1 / 0\n#" + "x" * MAX_SCRIPT_BYTES, status=1)
    assert copies(project) == []
    assert "over the limit of 100,000 bytes" in report_on(project)["report"]


@pytest.mark.processes
def test_a_record_cannot_name_a_file_elsewhere_as_its_script(failed):
    (copy,) = copies(failed)
    copy.unlink()
    copy.symlink_to(failed.write("secret", "the secret"))
    assert "the secret" not in report_on(failed)["report"]
    path = failed.records()[0].path
    data = json.loads(path.read_text())
    data["stages"][-1]["attempts"][0]["script"]["file"] = "../../secret"
    path.write_text(json.dumps(data))
    assert "damaged record" in failed.run("report", path, status=2).stderr


def reported(made, sets=()):
    return bug_report(Stored(Path("run.json"), made), made.stages[0], sets)


def test_an_older_record_says_that_it_has_no_script():
    report = reported(record(stages={"script": "fail"}))
    assert "ever submitted. Attach it as `repro.py`." in report
    assert "uv pip install" in report


def test_a_failure_under_a_workaround_runs_with_its_variables():
    made = record(stages={"script": "fail"}, environment={"XLA_FLAGS": "--mine"})
    attempt = Attempt(status="fault", cause="crash", workaround="autotuning-off")
    made.stages[0].attempts.append(attempt)
    command = blocks(reported(made), "sh")[1]
    assert re.search(r"XLA_FLAGS='--mine --xla_gpu_autotune_level=0", command)


def test_a_script_that_was_only_compiled_is_given_to_the_compiler():
    made = record(stages={"script": "fail"}, kind="compile-only", compiled_for="gfx1151")
    assert blocks(reported(made), "sh") == [
        "wheelproof run gfx1151-a --compile-only --script repro.py"
    ]


@pytest.fixture(scope="module")
def shipped():
    return {each.name: each for each in load_all(Workspace(CHECKOUT))[0]}


def existing(pins, stage="script", env=None, **fields):
    own = wheel_set("env", packages=pins, env=env or {})
    return record(stages={stage: "fail"}, set=own, existing_environment=True, **fields)


def pins_of(wheel_set):
    return [f"{name}=={version}" for name, version in wheel_set.pins.items()]


@pytest.mark.parametrize("stage", ["script", "matmul"])
@pytest.mark.parametrize("name", ["gfx1151-jax0.11.1", "gfx1100-jax0.11.1-rocm10.1.0"])
def test_an_existing_environment_takes_the_indexes_of_a_set_with_its_pins(shipped, name, stage):
    report = reported(existing(pins_of(shipped[name]), stage), list(shipped.values()))
    install = blocks(report, "sh")[0]
    assert shipped[name].index[0].url in install
    assert re.search(r"(?m)^rocm-sdk-core = .*index", install)
    assert "is unknown" not in report


def test_a_wheel_that_a_set_names_by_its_address(shipped):
    packages = shipped["gfx942-onnxruntime-rocm7.14.1"].packages
    (text,) = [each for each in packages if each.startswith("onnxruntime") and "@" in each]
    made = existing(["onnxruntime-migraphx==1.23.2+rocm7.14.1"])
    assert text in blocks(reported(made, list(shipped.values())), "sh")[0]


@pytest.mark.parametrize(
    "foreign",
    [
        ["jax-rocm7-plugin==0.8.0+rocm7.2.0", "jaxlib==0.9.0.dev20260101"],
        ["rocm==7.13.0", "rocm-sdk-core==7.13.0", "rocm-sdk-libraries-gfx120x-all==7.13.0"],
    ],
)
def test_what_pypi_cannot_have_is_never_taken_from_it(shipped, foreign):
    made = existing(["jax==0.11.1", "--index-url=x", *foreign])
    report = reported(made, list(shipped.values()))
    lines = blocks(report, "sh")[0].splitlines()
    assert [line for line in lines if "install" in line and line[0] != "#"] == [
        "uv pip install jax==0.11.1"
    ]
    assert lines[-len(foreign) :] == [f"#   {pin}" for pin in foreign]
    assert "is unknown. PyPI does not have these builds" in report


@pytest.mark.parametrize("url", ["https://me:hunter2@example.org/", "file:///home/me/wheels/"])
def test_a_private_index_stays_out_of_a_report(url):
    private = wheel_set(index=[Index(url, ["rocm==7.13.0"])])
    report = reported(existing(["rocm==7.13.0"]), [private])
    assert url not in report
    assert "uv pip install" not in report


def test_an_existing_environment_gets_its_cuda_libraries_and_its_own_variables_only(shipped):
    env = {"LD_LIBRARY_PATH": "<venv>/a b:/opt/x", "HIP_PATH": "~/hip"}
    packages = [Package("nvidia-cublas", "13.1", "unknown"), Package("mine", "1", "unknown")]
    pins = pins_of(shipped["gfx1151-jax0.9.1"])
    made = existing(pins, env=env, environment=env, packages=packages)
    report = reported(made, list(shipped.values()))
    install = blocks(report, "sh")[0]
    assert "nvidia-cublas==13.1" in install
    assert "mine" not in install
    assert re.findall("(?m)^export .*", install) == [
        "export LD_LIBRARY_PATH=\"$VIRTUAL_ENV\"'/a b:/opt/x'"
    ]
    assert "share or paste: HIP_PATH." in report
