import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.machines import amd_gpu
from support.project import wait_until
from wheelproof.investigating.bisecting import search

VERSIONS = ["0.9.1", "0.9.2", "0.10.0", "0.10.1", "0.10.2", "0.11.0", "0.11.1"]
PROLOGUE = """
import os, time
from importlib.metadata import version
jax = tuple(map(int, version("jax").split(".")))
print(version("jax"), file=open("tried", "a"), flush=True)
print(os.environ["VIRTUAL_ENV"], file=open("venvs", "a"), flush=True)
"""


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
    known = {0: "good", size - 1: "bad"}
    promised = search.steps_left(known)
    while (position := search.next_candidate(known)) is not None:
        assert position not in known
        known[position] = (
            "unknown" if position in unknown else "bad" if position >= first_bad else "good"
        )
    good, bad = search.bounds(known)
    assert good < first_bad <= bad
    assert set(range(good + 1, bad)) <= unknown
    if not unknown:
        assert len(known) - 2 <= promised <= math.ceil(math.log2(size))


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


def command(project, source, good="0.9.1", bad="0.11.1"):
    project.write("repro.py", PROLOGUE + source)
    return ["bisect", "s", "--script", "repro.py", "--good", good, "--bad", bad]


def lines(project, name):
    return (project.root / name).read_text().splitlines()


def test_it_finds_the_release_moves_the_family_and_leaves_nothing(project, releases):
    found = project.json(*command(project, "assert jax < (0, 10)"), status=0)
    assert (found["last_good"], found["first_bad"], found["confirmed"]) == ("0.9.2", "0.10.0", True)
    assert found["packages"]["jax-rocm7-pjrt"] == ["0.9.2", "0.10.0.post1"]
    assert lines(project, "tried")[:2] == ["0.9.1", "0.11.1"]
    assert lines(project, "tried")[-2:] == ["0.9.2", "0.10.0"]
    assert not any(Path(venv).exists() for venv in lines(project, "venvs"))
    assert not list(project.root.rglob("*.json"))


def test_the_pjrt_is_the_one_that_the_plugin_asks_for(project, releases):
    releases.add("jax-rocm7-plugin", "0.9.2.post1", requires=["jax-rocm7-pjrt==0.9.2"])
    releases.add("jax-rocm7-pjrt", "0.9.2.post1")
    found = project.json(*command(project, "assert jax < (0, 10)", "0.9.2", "0.10.0"), status=0)
    assert found["packages"]["jax-rocm7-pjrt"][0] == "0.9.2"


def test_it_finds_a_fix(project, releases):
    done = project.run(*command(project, "assert jax >= (0, 10, 2)", "0.11.1", "0.9.1"), status=0)
    assert "Last bad:   0.10.1\nFirst good: 0.10.2" in done.stdout


def test_another_cause_or_a_failed_install_gives_a_range(project, releases):
    releases.add("jax", "0.10.0", requires=["does-not-exist"])
    found = project.json(
        *command(project, "if jax == (0, 10, 1): 1 / 0\nassert jax < (0, 10, 1)"), status=0
    )
    assert (found["last_good"], found["unknown"], found["first_bad"]) == (
        "0.9.2",
        ["0.10.0", "0.10.1"],
        "0.10.2",
    )


def test_a_candidate_that_finds_no_gpu_or_is_for_another_system_does_not_block(project, releases):
    releases.projects["jaxlib"].pop("jaxlib-0.10.1-py3-none-any.whl")
    releases.add("jaxlib", "0.10.1", tag="py3-none-win_amd64")
    source = "if jax == (0, 10, 0): exit('No visible GPU devices')\nassert jax < (0, 10, 1)"
    assert project.json(*command(project, source), status=0)["unknown"] == ["0.10.0", "0.10.1"]


def test_an_end_that_the_mirror_cannot_install_stops_the_search(project, releases):
    releases.add("jax", "0.11.1", requires=["newcomer"])
    assert "your mirror" in project.run(*command(project, ""), status=3).stderr


def test_another_package(project, releases):
    for version in "1234":
        releases.add("helper", version)
    arguments = command(project, "assert version('helper') < '3'", "1", "4")
    assert project.json(*arguments, "--package", "helper", status=0)["packages"] == {
        "helper": ["2", "3"]
    }


@pytest.mark.parametrize(
    ("source", "good", "message"),
    [
        ("1 / 0", "0.9.1", "is not good"),
        ("", "0.9.1", "is not bad"),
        ("", "0.9.5", "0.9.2 or 0.10.0"),
        ("", "new", "versions such as"),
    ],
)
def test_ends_that_are_not_as_claimed(project, releases, source, good, message):
    assert message in project.run(*command(project, source, good), status=2).stderr


def test_the_repeats_follow_from_how_often_the_bad_end_fails(project, releases):
    flaky = "assert jax < (0, 11) or open('tried').read().count(version('jax')) % 2"
    found = project.json(*command(project, flaky, "0.10.2"), status=0)
    assert (found["first_bad"], found["confirmed"]) == ("0.11.0", True)
    assert found["repeats"].items() >= {("failures", 4), ("runs", 8), ("each", 6)}


def test_too_small_a_budget_is_said_before_the_search(project, releases):
    flaky = "assert jax < (0, 11) or open('tried').read().count(version('jax')) % 2 == 0"
    arguments = ["--command", "python repro.py", "--good", "0.10.2", "--bad", "0.11.1"]
    command(project, flaky)
    done = project.run("bisect", "s", *arguments, "--stall", "60", "--budget", "1", status=1)
    assert done.stdout.index("would bring it under 5%") < done.stdout.index("Trying 0.11.0")
    assert "do not trust it" in done.stdout


def test_a_network_failure_stops_the_search_and_a_kill_repeats_no_step(project, releases):
    pause = "if jax == (0, 10, 0) and not os.path.exists('paused'):\n"
    pause += "  open('paused', 'w'); time.sleep(600)\n"
    arguments = command(project, pause + "assert jax < (0, 10)")
    releases.override = lambda path: (503, b"") if "jax-0.10.1" in path else None
    project.run(*arguments, status=3, UV_HTTP_RETRIES="0")
    releases.override = lambda path: None
    interrupted = project.start(*project.command(*arguments))
    wait_until((project.root / "paused").exists)
    interrupted.kill()
    assert project.json(*arguments, status=0)["first_bad"] == "0.10.0"
    assert [lines(project, "tried").count(v) for v in ("0.9.1", "0.11.1", "0.10.1")] == [1, 4, 1]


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


@pytest.mark.parametrize(
    ("planted", "expected"),
    [
        ("06", ("2026-10-03", [], "2026-10-06")),
        ("10", ("2026-10-08", ["2026-10-09", "2026-10-10"], "2026-10-11")),
    ],
)
def test_a_planted_bad_date_is_found(project, nightlies, planted, expected):
    bug = f"if version('rocm-sdk-core')[-2:] >= '{planted}': print('Memory access fault by GPU')"
    found = project.json(*command(project, bug, "2026-10-01", "2026-10-13"), status=0)
    assert (found["last_good"], found["unknown"], found["first_bad"]) == expected
    assert found["cause"] == "page-fault"


def test_a_nightly_set_takes_the_newest_whole_date_and_records_it(project, nightlies):
    project.write("repro.py", "")
    project.run("run", "s", "--script", "repro.py", status=0)
    record = project.records()[0].record
    assert record.variant == "nightly of 2026-10-13"
    assert "jax-rocm10-plugin==0.11.1+rocm10.1.0a20261013" in record.set.index[0].packages
    assert record.set.packages == ["jax==0.11.1", "jaxlib==0.11.1"]
