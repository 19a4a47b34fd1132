"""The telling words of an error find its cause, in `explain` and the error box and nowhere else."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from wheelproof.diagnosis import diagnose, explain_log, fault_finder
from wheelproof.pages import site_causes

WORDS = {
    "Memory access fault": "page-fault",
    "GPU Hang": "gpu-hang",
    "reason :GPU Hang\n": "gpu-hang",
    "HW Exception": "gpu-hang",
    '"page fault"': "page-fault",
    "aperture violation": "aperture-violation",
    "MEMORY_APERTURE_VIOLATION": "aperture-violation",
    "illegal memory access": "illegal-address",
    "invalid packet format": "invalid-packet",
    "ring timeout": "gpu-reset",
    "GPU reset": "gpu-reset",
    "out of memory": "out-of-memory",
    "RESOURCE_EXHAUSTED": "out-of-memory",
    "cannot open shared object file": "missing-library",
    "undefined symbol": "abi-mismatch",
    "device_put_replicated": "brax-needs-old-jax",
    "no supported devices": "arch-unsupported",
    "invalid device function": "arch-unsupported",
    "segfault": "host-segfault",
}
NOT_TELLING = [
    "",
    "error",
    "GPU",
    "GPU memory",
    "No such file or directory",
    "Aborted",
    "succeeded",
    "not found",
    "exited with error status",
    "no GPU hang",
    "GPU core dump is disabled",
    "Checking for a memory access fault: none",
    "step 1\nGPU Hang\nstep 2",
    "GPU Hang" + " " * 1000 + "did not happen",
]


def causes_of(text):
    return [found.cause.id for found in explain_log([text.encode()])]


@pytest.mark.parametrize("words", WORDS)
def test_telling_words_are_enough_for_a_person_and_not_for_a_run(words):
    for text in (words, words.lower(), words.upper()):
        assert causes_of(text)[:1] == [WORDS[words]]
        assert diagnose(text) == []
        assert fault_finder()(text.encode()) is None


@pytest.mark.parametrize("text", NOT_TELLING)
def test_vague_words_and_mere_mentions_find_nothing(text):
    assert causes_of(text) == []


def test_the_command_says_that_it_had_only_words(project):
    said = project.run("explain", "-", stdin="gpu hang\n", status=0).stdout
    assert said.startswith("gpu-hang (a GPU fault)")
    assert "only part of" in said


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js on PATH")
def test_the_box_agrees():
    texts = [*WORDS, *map(str.upper, WORDS), *NOT_TELLING]
    script = site_causes.causes_script()
    script += (Path(site_causes.__file__).parent / "templates/explain.js").read_text()
    script += f"console.log(JSON.stringify({json.dumps(texts)}.map(explainLog)))"
    done = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True)
    answers = [[advice["id"] for advice in answer] for answer in json.loads(done.stdout)]
    assert answers == [causes_of(text) for text in texts]
