"""The known defects are well described, and fail only where they are present."""

import json
import re
import subprocess
from pathlib import Path

import msgspec
import pytest

from wheelproof.evidence.defects import symptom_of
from wheelproof.records.model import StageResult
from wheelproof.stages import STAGES
from wheelproof.stages.registry import DEFECT_PREFIX

DEFECTS = {
    name.removeprefix(DEFECT_PREFIX): stage
    for name, stage in STAGES.items()
    if stage.role.is_defect
}

# What JAX 0.11.1 does on the CPU. A new defect need not be listed.
ALWAYS_PRESENT = {
    "crop_then_window": "wrong values",
    "cropping_convolution": "wrong values",
    "cropping_window": "a crash",
    "dilated_window": "wrong values",
    "ldexp_gradient": "wrong values",
    "logsumexp_gradient": "wrong values",
    "narrow_scatter_index": "wrong values",
    "nested_slices": "wrong values",
    "partition_minimum": "wrong values",
    "shift_then_reshape": "wrong values",
    "skipped_loop": "wrong values",
}
# These depend on the number of threads, on what lies in memory, or on the vector instructions.
SOMETIMES_PRESENT = ["broadcast_sum", "broadcast_dot_sum", "minimum_with_nan"]
FIXED_BY_THEN = [
    *("constant_gather", "high_rank_sum", "last_row_norm", "small_determinant", "wrapped_square"),
]


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_has_a_short_name_and_one_sentence(name):
    sentence = DEFECTS[name].summary
    assert len(name) <= 22
    assert sentence.endswith(".")
    assert ". " not in sentence
    assert "|" not in sentence  # It goes into a Markdown table.


def test_each_link_is_to_a_report_of_its_own():
    links = [stage.upstream for stage in DEFECTS.values() if stage.upstream]
    assert len(set(links)) == len(links)
    for link in links:
        assert re.fullmatch(
            r"https://github\.com/[\w.-]+/[\w.-]+/(issues/\d+|pull/\d+|tree/.+)", link
        )


def test_a_defect_that_needs_a_gpu_says_that_it_is_not_reproduced():
    shown_without_one = ["inverse_permutation", "clamped_update"]
    shown_without_one += ["scalar_arcsin", "sum_then_product", "cross_of_sum"]
    for name, stage in DEFECTS.items():
        if stage.function.__module__.endswith((".gpus", ".rare")) and name not in shown_without_one:
            assert re.search(r"\(reported on .+, not reproduced\)", stage.summary)


@pytest.mark.wheels
def test_the_defects_of_a_real_build_are_found_and_all_are_judged(project, jax_venv):
    arguments = ["--python", jax_venv, "--platform", "cpu", "--suite", "defects"]
    record = project.json("check", *arguments, status=1, timeout=600)["record"]
    results = {
        result.name.removeprefix(DEFECT_PREFIX): result
        for result in msgspec.convert(record["stages"], list[StageResult])
    }
    assert {name: symptom_of(results[name]) for name in ALWAYS_PRESENT} == ALWAYS_PRESENT
    absent = [name for name in DEFECTS if results[name].status == "ok"]
    assert set(FIXED_BY_THEN) <= set(absent)
    assert [name for name in DEFECTS if name not in absent and not symptom_of(results[name])] == []

    # Each that is absent would notice one wrong element.
    names = [DEFECT_PREFIX + name for name in absent if name not in SOMETIMES_PRESENT]
    command = [jax_venv / "bin/python", "-I", Path(__file__).with_name("sabotage.py"), "", *names]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert [report["stage"] for report in reports] == names
    assert [report for report in reports if report["missed"] or not report["caught"]] == []
