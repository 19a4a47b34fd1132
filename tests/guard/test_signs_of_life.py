"""--for passes only a program that shows life, and no ending loses what a program printed."""

import sys

import pytest

from support.project import wait_until
from wheelproof.guard.clock import Clock

# With --timeout, the wait for a sign of life ends early.
BRIEFLY = ("--for", "1", "--timeout", "2")
QUIET_TRAINING = """
import jax
step = jax.jit(lambda x: jax.numpy.tanh(x @ x), donate_argnums={donated})
x = jax.numpy.ones((300, 300))
while True:
    x = step(x){wait}
"""
HUNG_DEVICE = """
import jax
spin = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0, 0] > -1, lambda x: x @ x * 0, x))
x = ready_long_ago = jax.numpy.ones((300, 300))
while True:
    x = spin(x)
    time.sleep(0.5)
"""


@pytest.mark.processes
@pytest.mark.parametrize("first", ["pass", "print('step 0')"])
def test_a_program_that_hangs_does_not_pass_and_blames_no_set(project, first):
    source = f"def stuck_here(): time.sleep(600)\n{first}; stuck_here()"
    done = project.run(*project.guarding(source), *BRIEFLY, status=3)
    assert "stuck_here" in done.text
    assert "--stall" in done.stderr
    assert list(project.root.glob("results/*")) == []


@pytest.mark.processes
def test_the_runtimes_word_that_a_program_is_stuck_is_no_sign_of_life(project):
    line = "E1231 06:20:01.123456  77 rendezvous.cc:116] This thread may be stuck"
    source = f"while True: time.sleep(0.2); print({line!r}, file=sys.stderr)"
    project.run(*project.guarding(source), *BRIEFLY, status=3)


def test_the_wait_for_a_sign_of_life_is_bounded():
    def limit(seconds, last_output):
        clock = Clock(float("inf"), long_enough=100, seconds=seconds, last_output=last_output)
        return clock.limit_reached()

    assert [limit(199, 99), limit(200, 99), limit(150, 150)] == [None, "silent", "long enough"]


@pytest.mark.processes
def test_a_program_that_prints_seldom_passes_at_its_next_line(project):
    stage = project.guard("time.sleep(2); print(1); time.sleep(600)", "--for", "1", status=0)
    assert 2 <= stage.seconds < 11  # The wait for a sign of life would end at 11.


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("source", "status"),
    [
        (QUIET_TRAINING.format(donated=(), wait=""), 0),
        (QUIET_TRAINING.format(donated=0, wait=".block_until_ready()"), 0),
        (HUNG_DEVICE, 3),
    ],
    ids=["running ahead", "donating", "hung"],
)
def test_work_that_jax_completes_is_a_sign_of_life(project, jax_venv, source, status):
    limits = ["--for", "6", "--timeout", "9" if source is HUNG_DEVICE else "600"]
    done = project.run(*project.guarding(source), "--python", jax_venv, *limits, status=status)
    assert ("program.py" in done.text, "sitecustomize" in done.text) == (status == 3, False)


@pytest.mark.processes
def test_an_interrupted_program_keeps_its_log(project):
    source = "print('step 7'); time.sleep(0.3); open('started', 'w'); time.sleep(600)"
    checker = project.start(*project.script(source))
    wait_until((project.root / "started").exists)
    checker.terminate()
    said = checker.communicate(timeout=60)[0]
    (log,) = project.root.rglob("script-1.log")
    assert (log.read_text(), log.parent.name in said) == ("step 7\n", True)
    assert project.records() == []


@pytest.mark.processes
def test_jaxcheck_writes_nothing_of_a_run_that_tested_nothing(project):
    project.write("site/jax/__init__.py", "")
    check = ("check", "--platform", "cpu", "--python", sys.executable, "--stages", "mjx_reset")
    assert "mujoco" in project.run(*check, status=2, PYTHONPATH="site").text
    assert list(project.root.glob("results/*")) == []
