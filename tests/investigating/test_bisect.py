import itertools
import math
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.bisecting import bisect
from support.canned import FAULT, HANG, OK, WRONG, dies, raises
from support.machines import BOOT_ID, amd_gpu, put
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.investigating import search
from wheelproof.investigating.candidates import candidates
from wheelproof.running.observer import Observer
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

VERSIONS = ["0.9.1", "0.9.2", "0.10.0", "0.10.1", "0.10.2", "0.11.0", "0.11.1"]
PROLOGUE = """
import os
from importlib.metadata import version
jax = tuple(map(int, version("jax").split(".")))
print(version("jax"), file=open("tried", "a"), flush=True)
print(os.environ["VIRTUAL_ENV"], file=open("venvs", "a"), flush=True)
"""
NO_GPU = raises("No visible GPU devices", cause="device-not-found")


@st.composite
def histories(draw):
    size = draw(st.integers(2, 200))
    return (
        size,
        draw(st.integers(1, size - 1)),
        draw(st.sets(st.integers(1, size)) | st.just(set())),
    )


@given(histories())
def test_the_search_ends_at_the_tightest_range_that_can_be_known(history):
    size, first_bad, unknown = history
    known = {0: True, size - 1: False}
    promised = search.steps_left(known)
    while (position := search.next_candidate(known)) is not None:
        assert position not in known
        known[position] = None if position in unknown else position < first_bad
    good, bad = search.bounds(known)
    assert good < first_bad <= bad
    assert set(range(good + 1, bad)) <= unknown
    if not unknown:
        assert len(known) - 2 <= promised <= math.ceil(math.log2(size))


def range_of(found):
    return found.last_good, found.unknown, found.first_bad


def test_the_ends_come_first_and_the_pair_is_confirmed_last(canned):
    found = bisect(canned, OK, OK, WRONG, WRONG, WRONG)
    assert (range_of(found), found.confirmed, found.cause) == (("1", [], "2"), True, "wrong-result")
    versions = [version for version, _ in itertools.groupby(canned.launched)]
    assert versions == [f"{number}:matmul" for number in (0, 4, 2, 1, 2)]


@pytest.mark.parametrize(
    ("middle", "bad", "expected"),
    [
        (dies("", 11), WRONG, ("0", ["1"], "2")),
        (raises("ZeroDivisionError: one"), raises("AssertionError: one"), ("0", ["1"], "2")),
        (raises("AssertionError: two"), raises("AssertionError: one"), ("0", [], "1")),
        (FAULT, FAULT, ("0", [], "1")),
    ],
)
def test_only_the_bad_ends_cause_makes_a_candidate_bad(canned, middle, bad, expected):
    assert range_of(bisect(canned, OK, middle, bad)) == expected


@pytest.mark.parametrize(("end", "message"), [(WRONG, "is not good"), (OK, "is not bad")])
def test_ends_that_are_not_as_claimed(canned, end, message):
    with pytest.raises(BadInput, match=message):
        bisect(canned, end, end)


def test_the_repeats_follow_from_how_often_the_bad_end_fails(canned):
    found = bisect(canned, OK, *(itertools.cycle([OK, WRONG]) for _ in range(2)), budget=60)
    assert (found.first_bad, found.confirmed) == ("1", True)
    assert (found.repeats.failures, found.repeats.runs, found.repeats.each) == (4, 8, 6)


def test_too_small_a_budget_is_said_before_the_search(canned):
    said, observer = [], Observer()
    observer.heading = observer.note = said.append
    flaky = [itertools.cycle([WRONG, OK]) for _ in range(2)]
    assert not bisect(canned, OK, *flaky, budget=1, observer=observer).confirmed
    text = "\n".join(said)
    assert text.index("would bring it under 5%") < text.index("Trying 1")


def test_a_candidate_that_finds_no_gpu_counts_only_if_the_good_end_finds_one(canned):
    with pytest.raises(CannotJudge, match="does not answer"):
        bisect(canned, {"probe": NO_GPU}, NO_GPU, NO_GPU, WRONG)
    assert range_of(bisect(canned, OK, NO_GPU, OK, WRONG)) == ("2", [], "3")


def test_a_candidate_that_alone_finds_no_gpu_does_not_block(canned):
    assert range_of(bisect(canned, OK, NO_GPU, WRONG)) == ("0", ["1"], "2")
    assert "0:probe" in canned.launched


def test_a_stuck_gpu_stops_the_search_until_it_answers(canned):
    for expected in (["0:matmul", "2:matmul", "2:probe", "0:probe"], ["0:probe"]):
        with pytest.raises(CannotJudge, match="does not answer"):
            bisect(canned, {"probe": HANG}, OK, {"matmul": FAULT, "probe": HANG})
        assert canned.launched == expected
    assert range_of(bisect(canned, OK, OK, FAULT)) == ("1", [], "2")


def test_an_interrupted_step_is_finished_and_no_other_is_repeated(canned):
    with pytest.raises(Interrupted):
        bisect(canned, OK, [OK, Interrupted(2)], WRONG, repeat=4)
    assert range_of(bisect(canned, OK, OK, WRONG, repeat=4)) == ("1", [], "2")
    assert canned.launched == ["1:matmul"] * (3 + 4) + ["2:matmul"]


def test_passes_under_a_smaller_budget_do_not_make_a_candidate_good(canned):
    bisect(canned, OK, OK, WRONG, budget=1)
    assert bisect(canned, OK, itertools.cycle([OK, WRONG]), WRONG, budget=60).first_bad == "1"


def test_a_failure_is_not_repeated_under_another_budget(canned):
    bisect(canned, OK, FAULT, FAULT, budget=4)
    canned.launched = []
    assert bisect(canned, OK, FAULT, FAULT, budget=60).first_bad == "1"
    assert not [launch for launch in canned.launched if launch.startswith(("1:", "2:"))]


def test_a_probe_that_cannot_start_says_why(canned):
    unreachable = CannotJudge("the index does not answer", "Check the network.")
    with pytest.raises(CannotJudge, match="the index does not answer") as raised:
        bisect(canned, {"probe": unreachable}, OK, {"matmul": FAULT, "probe": HANG})
    assert "Reboot" not in raised.value.remedy


@pytest.mark.parametrize(("freezes", "expected"), [(1, ("1", [], "2")), (2, ("0", ["1"], "2"))])
def test_a_freeze_is_a_candidates_result_only_the_second_time(canned, tmp_path, freezes, expected):
    state, at_the_freeze = tmp_path / "bisect", tmp_path / "copy"

    def freeze(_):
        shutil.copytree(state, at_the_freeze)
        return Interrupted(9)

    for boot in range(freezes):
        with pytest.raises(Interrupted):
            bisect(canned, OK, freeze, WRONG)
        shutil.rmtree(state)
        at_the_freeze.rename(state)
        put(tmp_path / "machine", BOOT_ID, f"boot {boot}")
    assert range_of(bisect(canned, OK, OK, WRONG)) == expected


@pytest.fixture
def releases(project, pypi):
    for version in VERSIONS:
        pypi.add("jax", version)
        pypi.add("jaxlib", version)
        for part in ("plugin", "pjrt"):
            pypi.add(f"jax-rocm7-{part}", version + ".post1" * (version == "0.10.0"))
    project.session(
        "s", [f"{name}==0.9.1" for name in ("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt")]
    )
    return pypi


def command(project, source, good, bad):
    project.write("repro.py", PROLOGUE + source)
    return ["bisect", "s", "--script", "repro.py", "--good", good, "--bad", bad, "--budget", "1"]


@pytest.fixture
def between(project, releases, monkeypatch):
    """Give by label the candidates of the set `s`, with None for one that is half published."""
    for variable in ("UV_DEFAULT_INDEX", "UV_CACHE_DIR"):
        monkeypatch.setenv(variable, project.env[variable])

    def by_label(good, bad, package=None):
        return dict(candidates(find_set(Workspace(project.root), "s"), good, bad, package))

    return by_label


def lines(project, name):
    return (project.root / name).read_text().splitlines()


def test_it_finds_the_release_across_a_network_failure_and_leaves_nothing(project, releases):
    releases.add("jax-rocm7-plugin", "0.9.2.post1", requires=["jax-rocm7-pjrt==0.9.2"])
    releases.add("jax-rocm7-pjrt", "0.9.2.post1")
    releases.add("jax", "0.10.0", requires=["does-not-exist"])
    arguments = command(project, "assert jax < (0, 10)", "0.9.2", "0.10.2")
    releases.override = lambda path: (503, b"") if "jax-0.10.1" in path else None
    project.run(*arguments, status=3, UV_HTTP_RETRIES="0")
    releases.override = lambda path: None
    found = project.json(*arguments, status=0)

    assert (found["last_good"], found["unknown"]) == ("0.9.2", ["0.10.0"])
    assert (found["first_bad"], found["found"], found["confirmed"]) == ("0.10.1", "break", True)
    assert found["packages"]["jax-rocm7-pjrt"] == ["0.9.2", "0.10.1"]
    assert found["repeats"].keys() == {"failures", "runs", "each", "needed", "risk"}
    assert lines(project, "tried") == ["0.9.2", "0.10.2", "0.10.2", "0.10.1", "0.9.2", "0.10.1"]
    assert not any(Path(venv).exists() for venv in lines(project, "venvs"))
    assert not list(project.root.rglob("*.json"))


def test_it_finds_a_fix_and_distrusts_one_that_a_second_run_does_not_confirm(project, releases):
    project.write("repro.py", PROLOGUE + "assert open('tried').read().count('0.9.1') != 1")
    arguments = ["--command", "python repro.py", "--good", "0.9.2", "--bad", "0.9.1"]
    done = project.run("bisect", "s", *arguments, "--stall", "60", "--budget", "1", status=1)
    assert "Last bad:   0.9.1\nFirst good: 0.9.2" in done.stdout
    assert "do not trust it" in done.stdout


def test_an_end_that_the_mirror_cannot_install_stops_the_search(project, releases):
    releases.add("jax", "0.9.1", requires=["newcomer"])
    assert "your mirror" in project.run(*command(project, "", "0.9.1", "0.9.2"), status=3).stderr


@pytest.mark.parametrize(("good", "said"), [("0.9.5", "0.9.2 or 0.10.0"), ("new", "such as 0.9.2")])
def test_an_end_that_is_no_release(project, releases, good, said):
    assert said in project.run(*command(project, "", good, "0.11.1"), status=2).stderr


def test_the_family_moves_together_without_what_is_for_another_system(releases, between):
    releases.projects["jaxlib"].pop("jaxlib-0.10.1-py3-none-any.whl")
    releases.add("jaxlib", "0.10.1", tag="py3-none-win_amd64")
    found = between("0.10.2", "0.9.2")
    assert list(found) == ["0.10.2", "0.10.1", "0.10.0", "0.9.2"]
    assert found["0.10.0"].pins.items() >= {
        ("jaxlib", "0.10.0"),
        ("jax-rocm7-pjrt", "0.10.0.post1"),
    }
    assert found["0.10.1"] is None


def test_another_package(releases, between):
    for version in "123":
        releases.add("helper", version)
    pins = [each.pins for each in between("1", "3", "helper").values()]
    assert [(each["helper"], each["jax"]) for each in pins] == [(n, "0.9.1") for n in "123"]


@pytest.fixture
def nightlies(project, releases, amd):
    """October's: none on the 4th and 5th, no plugin on the 9th and 14th, no ROCm on the 10th."""
    for day in set(range(1, 15)) - {4, 5}:
        build = f"10.1.0a202610{day:02}"
        if day != 10:
            amd.add_rocm(build)
        for part in ("plugin", "pjrt") if day not in (9, 14) else ("pjrt",):
            for jax in ("0.11.0", "0.11.1", "0.99.0"):
                amd.add(f"jax-rocm10-{part}", f"{jax}+rocm{build}")
    packages = ["rocm[libraries]", "rocm-sdk-core", "jax-rocm10-plugin", "jax-rocm10-pjrt"]
    index = (
        f'target = "gfx1151"\nnightly = true\n[[index]]\nurl = "{amd.url}"\npackages = {packages}'
    )
    project.session("s", ["jax", "jaxlib"], index, "rocm")
    amd_gpu(project.sysroot)


def test_the_dates_between_two_nightlies(nightlies, between):
    found = between("2026-10-03", "2026-10-11")
    assert [day[-2:] for day in found] == ["03", "06", "07", "08", "09", "10", "11"]
    assert [day[-2:] for day in found if not found[day]] == ["09", "10"]


def test_a_planted_bad_date_is_found(project, nightlies):
    bug = "if version('rocm-sdk-core')[-2:] >= '10': print('Memory access fault by GPU')"
    found = project.json(*command(project, bug, "2026-10-08", "2026-10-11"), status=0)
    assert (found["last_good"], found["first_bad"]) == ("2026-10-08", "2026-10-11")
    assert (found["unknown"], found["cause"]) == (["2026-10-09", "2026-10-10"], "page-fault")


def test_a_nightly_set_takes_the_newest_whole_date_and_records_it(project, nightlies):
    project.write("repro.py", "")
    project.run("run", "s", "--script", "repro.py", status=0)
    record = project.records()[0].record
    assert record.variant == "nightly of 2026-10-13"
    assert "jax-rocm10-plugin==0.11.1+rocm10.1.0a20261013" in record.set.index[0].packages
    assert record.set.packages == ["jax==0.11.1", "jaxlib==0.11.1"]
