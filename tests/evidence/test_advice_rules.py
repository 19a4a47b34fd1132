"""The rules of docs/evidence.md: what one record can do to the advice, and what it cannot."""

import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from support.advice import compiled, names, record, session_file, wheel_set, why
from support.records import HEALTHY, matrix_of, matrix_page, outlook_of, stage
from wheelproof.cli.display.answer import as_json
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.summary import Standing
from wheelproof.host.model import Gpu
from wheelproof.pages.answer import Answer
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.reasons import reasons_for
from wheelproof.records.model import Source
from wheelproof.running.jobs import suite_jobs
from wheelproof.sets.installing.commands import install_commands
from wheelproof.sets.model import Index
from wheelproof.stages import JAX

SETS = [wheel_set("a"), wheel_set("b"), wheel_set("c", preferred=True)]
FAULTING = {"devices": "ok", "matmul": "ok", "mjx_reset": "fault"}
REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}
STAGES = ["install", "link", *HEALTHY, "convolution", "ppo_robot"]
NEEDS = st.sampled_from([[], ["mjx"], ["matmul"]])


def advice(*records, needs=(), sets=SETS):
    return recommend("gfx1151", matrix_of(*records).rows, sets, needs)


def choice(*records, **options):
    found = advice(*records, **options)
    return found.best and found.best.name, [each.name for each in found.avoid]


def on_machines(count, name, stages, **fields):
    return [record(name, stages, f"m{number}", **fields) for number in range(count)]


def with_meshes(meshes, run):
    for result in run.stages:
        result.details["meshes"] = meshes
    return run


@pytest.mark.parametrize("machine", ["reporter", "another"])
@pytest.mark.parametrize(
    "accident", [{"install": "fail"}, {"devices": "ok", "mjx_reset": "incomplete"}]
)
def test_a_lone_accident_is_disputed(accident, machine):
    found = advice(record("a", machine="reporter", **REPORTED), record("a", accident, machine))
    assert (found.best.name, found.best.standing, found.avoid) == ("a", Standing.DISPUTED, [])
    assert reasons_for(found.best)[0].startswith(list(accident)[-1])


def test_a_lone_accident_with_no_pass_is_tried_last_and_two_are_avoided():
    found = advice(record("c", {"install": "fail"}))
    assert (found.best, found.avoid, names(found.to_try)) == (None, [], ["b", "a", "c"])
    assert choice(*on_machines(2, "c", {"install": "fail"})) == (None, ["c"])


def test_a_set_that_does_the_basics_and_mjx_stays_the_best_except_for_what_fails():
    records = [
        record("a", machine="reporter", **REPORTED),
        record("a", {"devices": "ok", "convolution": "fail"}),
        record("c", {"devices": "ok", "matmul": "ok", "convolution": "ok"}),
    ]
    best = advice(*records).best
    assert (best.name, best.exceptions) == ("a", ["convolution"])
    assert choice(*records, needs=["convolution"]) == ("c", ["a"])


def test_machines_are_counted_across_runs_and_reports():
    report = record("a", machine="reporter", **REPORTED)
    hang = HEALTHY | {"mjx_reset": "timeout"}
    assert advice(report, *on_machines(1, "a", hang)).best.standing == Standing.DISPUTED
    (avoided,) = advice(report, *on_machines(2, "a", FAULTING)).avoid
    assert reasons_for(avoided) == ["mjx_reset: ok on 1 of 3 machines (wrong-result)"]
    assert avoided.row.stages["mjx_reset"].failures


def test_old_evidence_does_not_vouch_for_an_edited_session_file():
    edited = wheel_set("a", packages=["jax==2"])
    found = advice(record("a"), sets=[edited])
    assert (found.best, why(found)) == (None, {"a": "untested"})
    assert found.without_session[0].session is None
    assert names(advice(record("a", FAULTING), sets=[edited]).to_try) == ["a"]


def test_evidence_follows_a_definition_to_another_name():
    renamed = replace(SETS[0], name="new", description="Other words")
    assert choice(record("a"), sets=[renamed]) == ("new", [])
    faults = on_machines(2, "a", FAULTING)
    found = advice(*faults, record(set=renamed, machine="mine"), sets=[SETS[0], renamed])
    assert (found.best, names(found.to_try)) == (None, [])


@pytest.mark.parametrize("change", [{"packages": ["jax==2"]}, {"env": {"K": "1"}}])
def test_a_pass_of_another_definition_clears_no_fault(change):
    other = record(set=wheel_set("a", **change))
    assert choice(*on_machines(10, "a", FAULTING), other) == (None, ["a"])


@pytest.mark.parametrize(
    ("recorded", "variant", "is_evidence"),
    [
        ({"KEY": "<secret>", "CACHE": "--dir=~/x"}, None, True),
        ({"KEY": "<secret>", "CACHE": "--dir=~/x"}, "KEY set", False),
        ({"KEY": "<secret>", "CACHE": "--dir=~/y"}, None, False),
        ({"KEY": "<secret>"}, None, False),
    ],
)
def test_a_redacted_record_matches_the_session_that_it_ran_from(recorded, variant, is_evidence):
    session = wheel_set("a", env={"KEY": "hunter2", "CACHE": "--dir=/nfs/home/me/x"})
    run = record(set=replace(session, env=recorded), variant=variant)
    assert (advice(run, sets=[session]).best is not None) == is_evidence


def test_a_pass_from_the_future_masks_nothing():
    future = replace(record("a"), started=datetime(2099, 1, 1, tzinfo=UTC))
    assert choice(future, record("a", FAULTING)) == (None, ["a"])


@pytest.mark.parametrize("kind", [{}, REPORTED])
def test_only_real_meshes_clear_a_fault_with_real_meshes(kind):
    records = [with_meshes("real", record("a", FAULTING, **kind))]
    for meshes, chosen in (("stand-in", (None, ["a"])), ("real", ("a", []))):
        records += [with_meshes(meshes, run) for run in on_machines(3, "a", HEALTHY)]
        assert choice(*records) == chosen


def test_a_set_that_faults_in_mjx_is_not_suggested_for_training():
    found = advice(record("c", FAULTING, **REPORTED), needs=["ppo"])
    assert ([each.name for each in found.avoid], names(found.to_try)) == (["c"], ["b", "a"])
    found = advice(record("c", FAULTING, **REPORTED), needs=["convolution"])
    assert names(found.to_try) == ["b", "a", "c"]
    assert why(found)["c"].endswith("; mjx_reset: fault (wrong-result)")


@pytest.mark.parametrize("need", ["math", "scatter", "neural", "mjx"])
def test_a_passing_default_run_meets_the_need_for_its_columns(need):
    stages = {job.name: "ok" for job in suite_jobs("default", JAX)}
    assert choice(record("a", stages), needs=[need]) == ("a", [])


@pytest.mark.parametrize("needs", [[], ["mjx"], ["ppo"]])
def test_a_report_of_training_is_enough_and_says_what_is_untested(needs):
    report = record("a", {"devices": "ok", "ppo_robot": "ok"}, **REPORTED)
    best = advice(report, needs=needs).best
    assert (best.name, best.standing) == ("a", Standing.WORKS)
    assert "matmul is untested" in reasons_for(best)
    assert advice(report, needs=["convolution"]).best is None


def test_a_report_of_training_a_network_is_enough_unless_mjx_is_needed():
    report = record("a", {"devices": "ok", "transformer": "ok"}, **REPORTED)
    assert reasons_for(advice(report).best) == ["matmul is untested"]
    assert advice(report, needs=["mjx"]).best is None


def test_recommend_says_what_fails_beside_its_answer(project):
    stages = HEALTHY | {"convolution": "fail", "ppo_robot": "fault"}
    project.keep(record(stages=stages, set=session_file(project, "a"), **REPORTED))
    outlook = (
        "MJX training is reported to crash on gfx1151 with JAX 1, and no success on a GPU is known."
    )
    question = ["recommend", "--target", "gfx1151"]
    ahead = project.run(*question, status=0).stdout
    assert "warning: With this set: convolution: fail" in ahead
    assert outlook in ahead
    assert outlook in project.run(*question, "--need", "ppo", status=0).stdout
    assert project.json(*question, status=0)["training_outlook"] == outlook


def test_a_bug_report_exports_nothing_that_a_shell_would_run():
    failed = stage("matmul", "fail")
    source = Source(credit="X", install=["--index", "https://stranger.example/"])
    hostile = wheel_set("a", env={"PROMPT_COMMAND": "echo hello"})
    (row,) = matrix_of(record(stages=[failed], set=hostile, kind="reported", source=source)).rows
    report = bug_report(row.newest, failed, SETS)
    assert "from no session file" in report
    assert "echo hello" not in report
    assert "stranger" not in report


@st.composite
def any_record(draw, meshes=("real", "stand-in")):
    """A record of any kind and age, from one of a few machines."""
    statuses = st.sampled_from(["ok", "ok", "fail", "fault", "timeout", "incomplete"])
    stages = draw(st.dictionaries(st.sampled_from(STAGES), statuses, min_size=1))
    name, machine = draw(st.sampled_from("abc")), draw(st.sampled_from(["m0", "m1", "other"]))
    if draw(st.integers(0, 4)) == 0:
        made = compiled(name, stages, machine=machine)
    else:
        kind = draw(st.sampled_from([{}, REPORTED]))
        made = record(name, draw(st.sampled_from([{}, HEALTHY])) | stages, machine, **kind)
    year = draw(st.sampled_from([2020, 2026, 2099]))
    made = replace(made, started=made.started.replace(year=year))
    return with_meshes(draw(st.sampled_from(meshes)), made)


@settings(max_examples=60)
@given(any_record(), st.integers(3, 4), NEEDS)
def test_one_record_cannot_unseat_a_set_that_works_on_several_machines(added, machines, needs):
    agreed = [record("a", machine=f"m{number}") for number in range(machines)]
    added = replace(added, started=added.started.replace(day=30))
    assert choice(*agreed, added, needs=needs)[0] == "a"


@settings(max_examples=60)
@given(any_record(), st.integers(3, 5), st.sampled_from([[], ["mjx"], ["ppo"]]))
def test_one_record_cannot_clear_a_set_that_faults_on_several_machines(added, machines, needs):
    agreed = on_machines(machines, "a", FAULTING)
    added = replace(added, started=added.started.replace(day=30))
    found = advice(*agreed, added, needs=needs)
    assert "a" in [each.name for each in found.avoid]
    assert "a" not in names(found.offered)


@settings(max_examples=30)
@given(st.lists(any_record(), max_size=6), st.randoms(use_true_random=False), NEEDS)
def test_the_order_of_records_is_irrelevant(records, chance, needs):
    def told(ordered):
        found = advice(*ordered, needs=needs)
        judged = [each for each in (found.best, *found.avoid) if each]
        verdicts = [(each.row.key, reasons_for(each), each.workarounds) for each in judged]
        return verdicts, list(why(found).items())

    assert told(chance.sample(records, len(records))) == told(records)


CHANGES = [
    {},
    {"description": "stranger"},
    {"name": "stranger"},
    {"env": {"PROMPT_COMMAND": "stranger"}},
    {"packages": ["jax==1", "stranger"]},
    {"index": [Index("https://stranger.example/", ["rocm"])]},
    {"index": [Index("https://stranger:x@ours.example/", ["rocm==7", "rocm-sdk-stranger"])]},
]


@settings(max_examples=30)
@given(st.lists(st.tuples(any_record(), st.sampled_from(CHANGES)), min_size=1, max_size=3))
def test_no_text_of_a_record_reaches_what_people_paste(changed):
    session = wheel_set("a", index=[Index("https://ours.example/", ["rocm==7"])])
    source = Source(credit="stranger", install=["--index", "https://stranger.example/"])
    records = [replace(run, set=replace(session, **how), source=source) for run, how in changed]
    rows = matrix_of(*records).rows
    found = recommend("gfx1151", rows, [session])
    answer = as_json(Answer(found))
    for each in filter(None, [answer["answer"], *answer["avoid"], *answer["without_session"]]):
        assert each["commands"] in (install_commands(session), None)
    pasted = re.findall("```sh\n(.*?)\n```", matrix_page(matrix_of(*records), [session]), re.S)
    assert set(pasted) <= {"scripts/run invoke install a --venv jax-env"}


@pytest.mark.parametrize("mishap", [{"install": "fail"}, {"devices": "ok", "convolution": "fail"}])
def test_one_mishap_does_not_cost_the_lead(mishap):
    records = [*on_machines(10, "b", HEALTHY), *on_machines(2, "a", HEALTHY)]
    assert choice(*records, record("b", mishap, "another")) == choice(*records) == ("b", [])


def test_freezing_again_and_again_is_no_accident():
    freezes = [record("a", HEALTHY | {"mjx_step": "incomplete"}) for _ in range(2)]
    passed = replace(record("a"), started=datetime(2026, 1, 1, tzinfo=UTC))
    assert choice(passed, *freezes) == (None, ["a"])


def test_a_run_on_another_kind_of_gpu_vouches_for_nothing():
    assert choice(record("a", gpu=Gpu(vendor="amd", name="Other", target="gfx1100"))) == (None, [])


def test_a_cartpole_that_trains_clears_no_legged_robot():
    outlook = outlook_of(record("a", HEALTHY | {"ppo": "ok", "ppo_robot": "fault"}))
    assert outlook.endswith("JAX 1, and only a cartpole has trained on a GPU.")
