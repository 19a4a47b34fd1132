"""Which result speaks for a machine, and which machines get a vote."""

from support import records
from support.advice import emulated, record, wheel_set
from support.records import matrix_of, stage
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.summary import Standing, unsafe_workarounds


def pooled(*kept):
    advice = recommend("gfx1151", matrix_of(*kept).rows, [wheel_set()])
    (found,) = [*advice.offered, *advice.avoid]
    return found


def crash(name):
    return stage(name, "fail", cause="crash")


def test_work_that_passed_on_another_machine_disputes_a_failure_to_load():
    failed = record(stages=[crash("devices")], machine="m1")
    assert pooled(failed).stages["devices"].standing == Standing.BROKEN
    worked = record(stages={"mjx_step": "ok"}, machine="m2")
    assert pooled(failed, worked).stages["devices"].standing == Standing.DISPUTED


def test_a_machine_that_fails_to_load_gets_no_vote_for_its_earlier_work():
    worked, failed = record(stages={"mjx_step": "ok"}), record(stages=[crash("devices")])
    assert pooled(worked, failed).stages["devices"].standing == Standing.BROKEN


def test_a_newer_failure_in_emulation_does_not_hide_the_same_machines_failure_on_its_gpu():
    on_gpu = record(stages=[stage("devices", "ok"), crash("matmul")])
    in_emulation = emulated(stages={"devices": "ok", "matmul": "fail"})
    (failure,) = pooled(on_gpu, in_emulation).stages["matmul"].failures
    assert failure.stage.cause == "crash"


def test_a_workaround_that_failed_is_safe_again_once_it_cures():
    useless = crash("matmul")
    useless.attempts.append(
        records.Attempt(status="fail", cause="crash", workaround="autotuning-off")
    )
    failed = record(stages=[useless])
    stages = pooled(failed).stages
    assert unsafe_workarounds(stages, stages["matmul"]) == {"autotuning-off"}
    cured = record(stages=[stage("matmul", "fail", cure="autotuning-off", cause="crash")])
    stages = pooled(failed, cured).stages
    assert unsafe_workarounds(stages, stages["matmul"]) == set()


def test_an_ordinary_failure_in_emulation_counts_only_until_the_device_has_opened():
    assert pooled(emulated(stages={"sort": "fail"})).standing == Standing.BROKEN
    assert pooled(emulated(stages={"devices": "ok", "sort": "fail"})).standing != Standing.BROKEN
