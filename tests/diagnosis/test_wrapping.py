"""A wrapped log reads as the unwrapped one, in `explain` and in the site's error box."""

import functools
import json
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from wheelproof.diagnosis import diagnose, explain_log, fault_finder
from wheelproof.pages import site_causes

LOGS = [
    json.loads(line)["log"]
    for path in sorted((Path(__file__).parents[1] / "data").glob("*failure-logs.jsonl"))
    for line in path.read_text().splitlines()
]
EXCUSED = "NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file: no plugin"
UNWRAPPED = [
    f"{EXCUSED}\nlibfoo.so.1: cannot open shared object file",
    f"{EXCUSED}\n{EXCUSED}\n{EXCUSED}\nlibfoo.so.1: cannot open shared object file",
    f"{EXCUSED:.<80}\nImportError: libfoo.so.1: cannot open shared object file",
    "F0000 parse_flags_from_env.cc:234] Unknown flag in XLA_FLAGS: --xla_nope_\nexit status 1",
    f"{'[ 1.5] amdgpu 0000:c2:00.0: ready':.<80}\n[ 2.5] unable to handle page fault",
    "no Memory access\nfault by GPU",
]


def at_any_character(text, width):
    lines = text.split("\n")
    return "\n".join(
        line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)
    )


def without_last_blanks(text, width):
    return "\r\n".join(line.rstrip() for line in at_any_character(text, width).split("\n"))


def at_blanks(text, width):
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.split("\n")))


def advice(findings):
    return [
        [found.cause.id, found.explanation, found.general_fix, len(found.candidates)]
        for found in findings
    ]


@functools.cache
def answer(text):
    return advice(explain_log([text.encode()]))


def changed_by(wrap, width):
    return [log for log in LOGS if answer(wrap(log, width)) != answer(log)]


@pytest.mark.parametrize("width", [57, 72, 80, 100, 133])
def test_a_terminals_wrapping_changes_no_answer(width):
    assert changed_by(at_any_character, width) == []


def test_nor_does_copying_that_drops_blanks():
    assert changed_by(without_last_blanks, 80) == []


@pytest.mark.parametrize("width", [72, 80])
def test_wrapping_at_blanks_changes_few(width):
    assert len(changed_by(at_blanks, width)) <= 2


def test_an_unwrapped_log_reads_as_a_run_reads_it():
    for log in [*UNWRAPPED, *LOGS]:
        seen = explain_log([log.encode()])
        findings = [found for found in seen if not (found.cause.harmless or found.cause.vague)]
        if not any(found.is_from_words for found in findings):
            assert sorted(advice(findings)) == sorted(advice(diagnose(log))), log


def test_a_run_joins_no_lines():
    wrapped = at_any_character(f"{'x' * 70} Memory access fault by GPU", 80)
    assert answer(wrapped)[0][0] == "page-fault"
    assert (diagnose(wrapped), fault_finder()(wrapped.encode())) == ([], None)


def test_it_does_not_matter_where_a_wrapped_log_is_cut_into_pieces():
    line = f"{'x' * 99} Failed to import warp: {'y' * 70} libx.so: cannot open shared object file"
    error = f"{'z' * 60} Unknown flag in XLA_FLAGS: --xla_nope"
    data = at_any_character(f"{line}\n" * 20 + error, 80).encode()
    for size in range(2001, len(data), 97):
        (found,) = explain_log(data[at : at + size] for at in range(0, len(data), size))
        assert found.details == {"flag": ["--xla_nope"]}


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js on PATH")
def test_the_box_agrees():
    ways = [(at_any_character, 57), (at_any_character, 80), (at_blanks, 72)]
    texts = [*UNWRAPPED, *LOGS, *(wrap(log, width) for wrap, width in ways for log in LOGS)]
    script = site_causes.causes_script()
    script += (Path(site_causes.__file__).parent / "templates/explain.js").read_text()
    brief = "(one) => [one.id, one.explanation, one.fix, one.candidates.length]"
    script += (
        f"console.log(JSON.stringify({json.dumps(texts)}.map(t => explainLog(t).map({brief}))))"
    )
    done = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True)
    for text, in_the_box in zip(texts, json.loads(done.stdout), strict=True):
        assert in_the_box == answer(text), text
