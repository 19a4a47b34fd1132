"""A real hunt, from the first program to the upstream report."""

import itertools
from pathlib import Path

import pytest

from wheelproof.hunting.generator import generate

pytestmark = pytest.mark.wheels

# A compiler that is wrong for any function which returns an array of more than one axis.
BROKEN = """
    import os, sys
    if any(word.endswith(("boot.py", "child")) for word in sys.orig_argv):
        import jax

        def jit(function, jit=jax.jit, **options):
            def wrong(*arguments):
                return jax.tree.map(lambda x: x + (x.ndim > 1), function(*arguments))

            return jit(wrong, **options)

        jax.jit = jit
"""


def seed_that_fails_at_once():
    """Any of the first four programs, one for each lane, may be the first to finish."""

    def fails(program):
        return program.values[-1].rank > 1 and program.recipe.transform is None

    for seed in itertools.count():
        programs = [generate(seed, number) for number in range(1, 5)]
        if all(fails(program) and len(program.steps) < 3 for program in programs):
            return seed


def packages_in(venv):
    return {path.name for path in venv.glob("lib/*/site-packages/*")} - {"__pycache__"}


def test_a_finding_has_a_reproducer_that_tells_a_broken_build_from_a_sound_one(project, jax_venv):
    broken = {"PYTHONPATH": str(project.write("broken/sitecustomize.py", BROKEN).parent)}
    before = packages_in(jax_venv)
    words = ["hunt", "--python", jax_venv, "--seconds", "0.1", "--seed", seed_that_fails_at_once()]
    result = project.json(*words, status=1, timeout=300, **broken)
    assert result["platform"] == "cpu"
    found = result["findings"][0]
    assert (found["symptom"], found["confirmed"]) == ("wrong-result", True)
    assert packages_in(jax_venv) == before
    assert not (project.root / "results").exists()

    python, reproducer = jax_venv / "bin/python", Path(found["reproducer"])
    assert "are wrong" in project.call(python, reproducer, status=1, **broken).stdout
    project.run(
        "check", "--python", jax_venv, "--platform", "cpu", "--script", reproducer, status=0
    )
    assert "uv pip install" in project.run("report", reproducer, status=0).stdout

    crashing = reproducer.read_text().replace("def main():", "def main():\n    os.abort()")
    project.call(python, project.write("crashing.py", f"import os\n{crashing}"), status=1)

    lacking = reproducer.read_text().replace("def main():", "def main():\n    jax.not_yet_added")
    project.call(python, project.write("lacking.py", lacking), status=2)
    without_jax = reproducer.read_text().replace("import jax\n", "import no_such_jax\n")
    project.call(python, project.write("without_jax.py", without_jax), status=2)
