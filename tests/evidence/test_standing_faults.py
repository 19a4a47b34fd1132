"""A fault or a wrong result stands until passes on other machines outnumber it."""

import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from support import records
from support.advice import session_file
from support.machines import amd_gpu
from support.project import CHECKOUT
from support.records import HEALTHY, stage
from support.wiring import RUN
from wheelproof.cli.loading import gather
from wheelproof.cli.risks import warn_of_faults
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.cli.wheels import wheels_named
from wheelproof.errors import CannotJudge
from wheelproof.host.model import Gpu, Host
from wheelproof.host.probe import machine_id
from wheelproof.investigating.repairing.nearest import nearest_set
from wheelproof.records.model import Attempt
from wheelproof.running import pipeline
from wheelproof.sets.model import Package
from wheelproof.sets.validation import find_set
from wheelproof.sets.venv import Venv
from wheelproof.stages import JAX
from wheelproof.workspace import Workspace

FAULT = stage("mjx_step", "fault", cause="page-fault")
WRONG = stage("mjx_step", "fail")
CRASH = stage("mjx_step", "fail", cause="crash")
FREEZE = stage("mjx_step", "incomplete", cause="went-down")
CURED = stage("mjx_step", "fault", cure="command-buffers-off", cause="page-fault")
UNDER_SHIM = replace(
    CRASH, attempts=[*CRASH.attempts, Attempt(status="fault", workaround="brax-shim")]
)
PASS = stage("mjx_step", "ok")


class Strix:
    """A Strix Halo with the sets a and b. Commands run in this process, and install nothing."""

    def __init__(self, project, capsys):
        self.project, self.capsys = project, capsys
        self.a, self.b = session_file(project, "a", "preferred = true"), session_file(project, "b")
        self.started = []

    def keep(self, result, machine="m1", label=None, **fields):
        stages = [*(stage(name, "ok") for name in HEALTHY if name != result.name), result]
        fields = {"set": self.a, "machine_label": label} | fields
        self.project.keep(records.record("a", stages, machine, **fields))

    def start(self, name):
        self.started.append(name)
        raise CannotJudge("this test installs nothing", "")

    def say(self, line):
        task, *words = line.split()
        command = importlib.import_module(f"wheelproof.cli.commands.{task}")
        try:
            command.run(parsed(task, *words), Terminal(json="--json" in words))
        except CannotJudge as error:
            print(error.problem, error.remedy)
        return self.capsys.readouterr().out

    def json(self, line):
        return json.loads(self.say(f"{line} --json"))

    def avoided(self):
        return {each["set"]: each["reasons"] for each in self.json("recommend")["avoid"]}

    def is_warned_of(self, line="a"):
        return "warning:" in self.say(f"run {line}")


def parsed(task, *words):
    return build_parser(COMMANDS[task], task).parse_args(words)


@pytest.fixture
def strix(project, monkeypatch, capsys):
    amd_gpu(project.sysroot)
    for variable in ("WHEELPROOF_ROOT", "WHEELPROOF_SYSROOT", "WHEELPROOF_LOCK", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, project.env[variable])
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("gc.freeze", lambda: None)
    made = Strix(project, capsys)
    monkeypatch.setattr(pipeline, "run", lambda request, _: made.start(request.source.name))
    return made


def test_one_pass_leaves_the_shipped_nightly_under_avoid(strix):
    name = "gfx1151-jax0.9.2-nightly"
    for path in (f"sessions/{name}.toml", f"results/{name}/20260911-strix-halo-jax.json"):
        text = re.sub(r'https?://[^"]+', "http://127.0.0.1:9/", (CHECKOUT / path).read_text())
        strix.project.write(path, text)
    strix.keep(PASS, set=find_set(Workspace(strix.project.root), name))
    assert list(strix.avoided()) == [name]
    assert name not in strix.json("recommend")["try"]


@pytest.mark.parametrize("harm", [FAULT, WRONG, UNDER_SHIM])
def test_it_stands_until_other_machines_outnumber_it(strix, harm):
    strix.keep(harm)
    for machine in ("m1", "m1", "m2"):
        strix.keep(PASS, machine)
        assert list(strix.avoided()) == ["a"]
        assert strix.json("sets")["sets"][0]["known"].startswith("mjx_step: ")
        assert strix.json("matrix")["rows"][0]["stages"]["mjx_step"]["text"] != "ok"
    assert strix.avoided()["a"][0].endswith("until passes on other machines outnumber it")
    strix.keep(PASS, "m3")
    assert strix.json("recommend")["best"]["standing"] == "disputed"
    assert not strix.is_warned_of()


def test_the_matrix_says_that_the_machine_has_also_passed(strix):
    strix.keep(FAULT)
    strix.keep(PASS)
    cell = strix.json("matrix")["rows"][0]["stages"]["mjx_step"]
    assert cell == {"tone": "bad", "text": "fault", "note": "passed in another run"}


@pytest.mark.parametrize(
    ("results", "standing"),
    [
        ([CRASH, PASS], "disputed"),
        ([FREEZE, PASS], "disputed"),
        ([FAULT, CURED], "with_workaround"),
        ([FAULT, CURED, PASS], "with_workaround"),
        ([FAULT, CRASH, PASS], None),
        ([UNDER_SHIM, stage("mjx_step", "fail", cure="brax-shim")], None),
        ([CURED, CRASH], None),
        ([CURED, FAULT, PASS], None),
    ],
)
def test_what_a_machines_later_run_replaces(strix, results, standing):
    for result in results:
        strix.keep(result)
    best = strix.json("recommend")["best"]
    assert (best and best["standing"]) == standing


def test_a_second_gpu_of_the_machine_hides_no_fault(strix):
    strix.keep(FAULT, environment={"ROCR_VISIBLE_DEVICES": "0"})
    strix.keep(PASS, environment={"ROCR_VISIBLE_DEVICES": "1"})
    assert list(strix.avoided()) == ["a"]


@pytest.mark.parametrize(
    ("result", "fields"),
    [
        (FAULT, {"firmware": "0x83"}),
        (stage("mjx_step", "timeout", cause="hang"), {"firmware": "0x83"}),
        (FAULT, {"gpu": Gpu(vendor="amd", name="GPU", target="gfx1151", cwsr_size=False)}),
        (stage("mjx_step", "fault", cause="ecc-error"), {}),
    ],
)
def test_a_bad_machine_condemns_no_set_and_its_result_is_still_shown(strix, result, fields):
    strix.keep(result, **fields)
    assert not strix.avoided()
    assert not strix.is_warned_of()
    strix.keep(PASS)
    assert strix.json("recommend")["best"]["standing"] == "works"
    cells = [row["stages"]["mjx_step"]["text"] for row in strix.json("matrix")["rows"]]
    assert cells == ["ok", result.status]


def test_machines_whose_faults_are_excused_outnumber_no_fault(strix):
    strix.keep(FAULT)
    for machine in ("m2", "m3"):
        strix.keep(PASS, machine, firmware="0x83")
    assert list(strix.avoided()) == ["a"]
    assert strix.is_warned_of()


def test_a_fault_of_this_bad_machine_is_a_danger_here_until_it_passes(strix):
    strix.keep(FAULT, machine_id(), firmware="0x83")
    assert strix.is_warned_of()
    strix.keep(PASS, machine_id())
    assert not strix.is_warned_of()


def test_a_fault_on_this_labelled_node_stays_a_danger_here(strix):
    strix.keep(FAULT, machine_id(), "n1")
    strix.keep(PASS, machine_id(), "n2")
    strix.keep(PASS, "m2")
    assert strix.is_warned_of("a --label n1")


def test_one_more_package_clears_no_fault(strix):
    strix.keep(FAULT)
    strix.project.session("mine", [*strix.a.packages, "tqdm"], 'target = "gfx1151"', "rocm")
    mine = find_set(Workspace(strix.project.root), "mine")
    assert strix.avoided()["mine"][0] == "has the wheels of a"
    strix.keep(PASS, "m2", set=mine)
    assert list(strix.avoided()) == ["a", "mine"]
    strix.keep(PASS, "m3", set=mine)
    assert strix.json("recommend")["best"]["set"] == "mine"


def test_a_bare_run_takes_the_recommended_set_unless_it_would_run_what_faulted(strix):
    strix.keep(PASS)
    strix.keep(stage("ppo_robot", "fault"), "m2")
    strix.say("run")
    strix.say("run --suite full")
    assert strix.started == ["a", "b"]


def test_bad_firmware_excuses_no_wrong_result_and_hides_no_earlier_fault(strix):
    strix.keep(WRONG, firmware="0x83")
    strix.keep(FAULT, set=strix.b)
    strix.keep(FAULT, set=strix.b, firmware="0x83")
    assert sorted(strix.avoided()) == ["a", "b"]


def test_a_bad_system_rocm_excuses_only_a_set_that_uses_it(strix):
    on_system = session_file(strix.project, "c", "system_rocm = true")
    for wheel_set in (strix.a, on_system):
        strix.keep(CRASH, set=wheel_set, host=Host(system="Linux", system_rocm="7.1.0"))
    assert list(strix.avoided()) == ["a"]


@pytest.mark.parametrize(
    ("failure", "rocm", "avoided"),
    [(CRASH, "7.2.0", []), (CRASH, "7.2.4", ["c"]), (WRONG, "7.2.0", ["c"])],
)
def test_a_rocm_that_is_too_old_for_the_plugin_excuses_a_crash(strix, failure, rocm, avoided):
    packages = ["jax==0.10.2", "jax-rocm7-plugin==0.10.2"]
    strix.project.session("c", packages, 'target = "gfx1151"\nsystem_rocm = true', "rocm")
    on_system = find_set(Workspace(strix.project.root), "c")
    strix.keep(failure, set=on_system, host=Host(system="Linux", system_rocm=rocm))
    assert list(strix.avoided()) == avoided


@pytest.mark.parametrize(
    ("failing", "passing", "machines", "is_avoided"),
    [
        ("n1", ["n2"], 2, True),
        ("n1", ["n2", "n3"], 3, False),
        ("n1", [None], 1, True),
        ("n1", ["n2", None], 2, True),
        (None, ["n1"], 1, True),
        (None, ["n1", "n2"], 2, True),
        (None, ["n1", "n2", "n3"], 3, False),
    ],
)
def test_labels_tell_nodes_with_one_id_apart(strix, failing, passing, machines, is_avoided):
    strix.keep(FAULT, label=failing)
    for label in passing:
        strix.keep(PASS, label=label)
    (row,) = strix.json("matrix")["rows"]
    assert row["machines"] == machines
    assert row["machine_labels"] == sorted(filter(None, [failing, *passing]))
    assert bool(strix.avoided()) == strix.is_warned_of() == is_avoided


def test_a_machine_that_gains_a_label_is_the_same_machine(strix):
    strix.keep(CRASH)
    strix.keep(PASS, label="desk")
    assert strix.json("recommend")["best"]["machines"] == 1


def in_a_venv(wheel_set, **versions):
    """The fields of jaxcheck's record of a venv that holds this set."""
    versions = {"jax": "1", "only-in-a": "2", "brax": "3"} | versions
    held = replace(wheel_set, name="env", packages=[f"jax=={versions['jax']}", "brax==3"])
    packages = [Package(name, version, "unknown") for name, version in versions.items()]
    return {"set": held, "packages": packages, "existing_environment": True}


@pytest.mark.parametrize(
    ("fields", "is_the_same"),
    [
        (lambda a: {"set": replace(a, name="former")}, True),
        (lambda a: {"set": replace(a, name="former", python="3.99", env={"XLA_FLAGS": "x"})}, True),
        (in_a_venv, True),
        (lambda a: in_a_venv(a, jax="2"), False),
        (lambda a: in_a_venv(a, **{"rocm-sdk-core": "7"}), False),
        (lambda a: {"set": a.repinned({"jax": "2"})}, False),
        (lambda a: {"set": replace(a, target="gfx1100"), "gpu": None}, False),
    ],
)
def test_danger_goes_by_what_is_installed(strix, fields, is_the_same):
    strix.project.session("b", ["jax==9"], 'target = "gfx1151"', "rocm")
    strix.keep(FAULT, **fields(strix.a))
    assert strix.is_warned_of() == strix.is_warned_of("b a") == is_the_same
    assert not strix.is_warned_of("b")
    left_out = [each["name"] for each in strix.json("run --all")["left_out"]]
    assert left_out == ["a"] * is_the_same


def test_a_venv_that_holds_a_dangerous_set_is_dangerous(strix, capsys):
    strix.keep(FAULT, set=replace(strix.a, packages=["jax==1", "rocm==7", "mujoco==3"]))
    for rocm, is_the_same in (("7", True), ("8", False)):
        held = ["jax==1", "jaxlib==1", f"rocm=={rocm}", f"rocm-sdk-core=={rocm}", "brax==1"]
        venv = replace(strix.a, name="env", packages=held)
        warn_of_faults(venv, strix.project.records(), Terminal())
        assert ("known to fault" in capsys.readouterr().out) == is_the_same


def test_a_set_with_no_target_is_told_which_gpu_faulted(strix, capsys):
    strix.keep(FAULT)
    for target, ending in ((None, "in mjx_step on gfx1151"), ("gfx1151", "in mjx_step")):
        warn_of_faults(replace(strix.a, target=target), strix.project.records(), Terminal())
        assert f"fault the GPU, {ending}\n" in capsys.readouterr().out


def test_machines_whose_freezes_are_excused_outnumber_no_freeze(strix):
    strix.keep(FREEZE)
    strix.keep(FREEZE, "m2")
    for machine in ("m3", "m4", "m5"):
        strix.keep(PASS, machine, firmware="0x83")
    assert list(strix.avoided()) == ["a"]
    assert strix.is_warned_of()


@pytest.mark.processes
def test_jaxcheck_warns_of_a_venv_that_has_faulted(project):
    project.guard("pass", status=0)
    ((_, first),) = project.records()
    project.keep(replace(first, run_id="another", stages=[FAULT]))
    project.guard("pass", status=0)
    assert "known to fault the GPU, in mjx_step" in project.last.text


def test_a_repair_moves_to_no_set_whose_wrong_result_stands(strix):
    strix.project.keep(records.record(stages={"sort": "fail"}, set=replace(strix.a, name="former")))
    strix.keep(stage("sort", "ok"), "m1")
    evidence = gather()
    venv = Venv(Path("python"), "3.12.0", [], frozenset(), {"jax": "0"})
    known = {"host": Host(system="Linux"), "sets": evidence.sets, "rows": evidence.matrix.rows}
    assert nearest_set(venv, JAX, "gfx1151", "sort", **known).wheel_set.name == "b"


def test_a_fault_under_a_workaround_is_a_danger_and_so_is_a_freeze(strix):
    strix.keep(replace(PASS, attempts=[*PASS.attempts, UNDER_SHIM.attempts[-1]]))
    strix.keep(FREEZE, set=strix.b)
    assert strix.is_warned_of("a")
    assert "take a machine down" in strix.say("run b")
    strix.keep(PASS, set=strix.b)
    assert not strix.is_warned_of("b")


def test_a_fault_on_this_machine_stays_a_danger_here(strix):
    strix.keep(FAULT, machine_id())
    for machine in ("m2", "m3"):
        strix.keep(PASS, machine)
    assert strix.is_warned_of()


def test_variables_that_cure_a_fault_clear_only_the_set_that_has_them(strix):
    rest = 'target = "gfx1151"\n[env]\nXLA_FLAGS = "--xla_gpu_enable_command_buffer="'
    strix.project.session("c", strix.a.packages, rest, "rocm")
    strix.keep(FAULT)
    assert strix.is_warned_of("c")
    for machine in ("m1", "m2", "m3"):
        strix.keep(PASS, machine, set=find_set(Workspace(strix.project.root), "c"))
    assert (strix.is_warned_of("a"), strix.is_warned_of("c")) == (True, False)


def test_a_gpus_pass_overrules_a_fault_in_emulation(strix):
    strix.project.keep(records.emulated(stages={"mjx_step": "fault"}, set=strix.a))
    assert "in emulation with a bad address, so it may fault" in strix.say("run b a")
    strix.keep(PASS)
    assert not strix.is_warned_of()


def test_a_set_that_follows_releases_is_judged_by_the_one_that_it_last_ran(strix):
    strix.project.session("new", ["jax"], 'target = "gfx1151"\nlatest = true', "rocm")
    for version, result in (("2", FAULT), ("3", PASS)):
        pinned = replace(strix.a, name="former", packages=[f"jax=={version}"])
        strix.keep(result, set=pinned, variant=f"JAX {version}")
        assert strix.is_warned_of("new") == (result is FAULT)


def test_a_bare_run_takes_no_set_that_faults_unless_asked(strix):
    strix.keep(stage("sort", "fault"))
    assert "Leaving out a: it is known to fault the GPU, in sort" in strix.say("run")
    strix.keep(FAULT, set=strix.b)
    assert "--include-faulting" in strix.say("run")
    assert strix.started == ["b"]
    assert strix.is_warned_of("--include-faulting")
    strix.say("run --no-gpu")
    strix.say("run --resume")
    assert strix.started == ["b", "a", "a", "a"]


@pytest.mark.processes
def test_a_tag_or_a_keyword_takes_no_set_that_faults_unless_asked(strix):
    strix.keep(FAULT)
    shutil.rmtree(strix.project.sysroot / "dev")  # So that a run that starts ends at once.
    assert "a skipped" in strix.project.call(RUN, "nox", "-k", "gfx1151", status=1).stderr
    (strix.project.root / "sessions/b.toml").unlink()
    assert "nothing was tested" in strix.project.call(RUN, "nox", "-t", "gfx1151", status=1).stderr
    for words in (["-s", "a"], ["-t", "gfx1151", "--", "--include-faulting"]):
        assert "aborted: cannot judge" in strix.project.call(RUN, "nox", *words, status=1).stderr


@pytest.mark.parametrize("harm", [FAULT, WRONG])
def test_install_takes_no_versions_from_a_pass_that_a_fault_stands_against(strix, harm):
    for result, numpy in ((PASS, "1"), (harm, "2"), (PASS, "2")):
        strix.keep(result, packages=[Package("jax", "1", "pypi"), Package("numpy", numpy, "pypi")])
    wheels = wheels_named(parsed("export", "a"))
    assert wheels.run.packages[1].version == "1"


def test_install_takes_no_versions_from_a_record_outside_the_workspace(
    strix, tmp_path, monkeypatch
):
    strix.keep(PASS, packages=[Package("jax", "1", "pypi")])
    assert wheels_named(parsed("export", "a")).run
    (strix.project.root / "results").rename(tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    assert wheels_named(parsed("export", "a")).run is None


@pytest.mark.parametrize(
    ("elsewhere", "action"),
    [(WRONG, "stay"), (stage("sort", "fault"), "stay"), (CRASH, "move")],
)
def test_a_comparison_advises_no_move_to_a_set_whose_fault_stands(
    strix, monkeypatch, elsewhere, action
):
    def finish(name):
        result = CRASH if name == "a" else PASS
        strix.keep(result, machine_id(), set=getattr(strix, name))
        return pipeline.RunResult(strix.project.records()[-1])

    monkeypatch.setattr(strix, "start", finish)
    strix.keep(elsewhere, set=strix.b)
    advice = strix.json("run a b")["advice"]
    assert advice["action"] == action
    assert ("in other records" in " ".join(advice["notes"])) == (action == "stay")


def test_a_comparison_takes_no_other_nodes_record_for_its_own(strix, monkeypatch):
    def lose_to_another_node(name):
        strix.keep(stage("matmul", "ok"), machine_id(), "n2", set=getattr(strix, name))
        raise CannotJudge("this node stopped", "")

    monkeypatch.setattr(strix, "start", lose_to_another_node)
    answer = strix.json(f"run a b --label n1 --stages {','.join(HEALTHY)}")
    assert [each["path"] for each in answer["sets"]] == [None, None]
