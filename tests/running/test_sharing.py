"""Known defects share real processes, and one that goes wrong costs only itself."""

import json

import pytest

from wheelproof.running.jobs import suite_jobs
from wheelproof.stages import JAX

pytestmark = pytest.mark.wheels

DEFECTS = [job.name for job in suite_jobs("defects", JAX) if job.stage.role.is_defect]
WRONG = "check.equal('x', 1, 2)"
CRASH = "os.kill(os.getpid(), 11)"


def check(project, venv, actions, *arguments, status=0):
    """Run jaxcheck with these lines in place of the first defects' programs, and the others empty.

    Return the turns that were taken, as the defect's number and the process's.
    """
    bodies = dict.fromkeys(DEFECTS, "") | dict(zip(DEFECTS, actions, strict=False))
    turns = project.root / "turns"
    project.write(
        "hooks/sitecustomize.py",
        f"""
        import json, os, sys, time
        if sys.argv[0].endswith("boot.py"):
            stdin, bodies, earlier = sys.stdin, {bodies!r}, []
            class Hooked:
                def readline(self):
                    line = stdin.readline()
                    name = json.loads(line)["stage"]
                    def replaced(check):
                        with open({str(turns)!r}, "a") as file:
                            print(json.dumps([name, os.getpid()]), file=file)
                        check.run(abs, 1)  # What fails before the device is open is not judged.
                        exec(bodies[name])
                        earlier.append(name)
                    if name in bodies:
                        stage = sys.modules["wheelproof_stages"].STAGES[name]
                        object.__setattr__(stage, "function", replaced)
                    return line
            sys.stdin = Hooked()
        """,
    )
    command = ["check", "--python", venv, "--platform", "cpu", *arguments]
    project.last = project.run(*command, status=status, PYTHONPATH="hooks")
    taken = [json.loads(line) for line in turns.read_text().splitlines()]
    pids = list(dict.fromkeys(pid for _, pid in taken))
    return [(DEFECTS.index(name), pids.index(pid)) for name, pid in taken]


def test_each_way_of_going_wrong_costs_only_its_own_defect(project, jax_venv):
    actions = [
        "print('words of the first')",
        WRONG,
        "",
        CRASH,
        "",
        f"earlier and {CRASH}",  # As if the one before it had damaged the heap.
        "raise NotImplementedError('no f64 here')",
        "print('Memory access fault by GPU node-1'); time.sleep(600)",
    ]
    turns = check(project, jax_venv, actions, "--suite", "defects", status=1)
    assert turns[:10] == [
        *((0, 0), (1, 0)),
        *((2, 1), (3, 1), (3, 2)),
        *((4, 3), (5, 3), (5, 4), (6, 4)),
        (7, 5),
    ]
    assert turns[10:] == [(number, 6) for number in range(8, len(DEFECTS))]
    statuses = [project.stage(name).status for name in DEFECTS[:8]]
    assert statuses == ["ok", "fail", "ok", "fail", "ok", "ok", "fail", "fault"]
    assert "words of the first" not in project.log(DEFECTS[1])
    said = project.last.stdout
    assert f"1 ok, 3 of {len(DEFECTS) - 1} known defects, 1 not judged" in said
    assert f"{DEFECTS[3]} (a crash)" in said
    assert f"{DEFECTS[6]} could not be judged: NotImplementedError: no f64 here" in said
    assert "names a set that works" not in said


def test_a_repeat_is_fresh_and_a_defect_asked_for_by_name_sets_the_status(project, jax_venv):
    stages = ["--stages", *DEFECTS[:2], "--repeat", "2"]
    turns = check(project, jax_venv, ["", WRONG], *stages, status=1)
    assert turns == [(0, 0), (0, 1), (1, 2), (1, 3)]


def test_a_fault_after_the_last_defects_result_is_not_missed(project, jax_venv):
    late = "import atexit; atexit.register(print, 'Memory access fault by GPU node-1')"
    check(project, jax_venv, ["", late], "--stages", *DEFECTS[:2], status=1)
    assert [project.stage(name).status for name in DEFECTS[:2]] == ["ok", "fault"]
