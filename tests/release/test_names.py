"""The released names of sessions, stages, suites, causes and workarounds, and session-file keys."""

import json

import msgspec
import pytest

from release.released import RELEASE, assert_kept, data, leaves
from support.project import CHECKOUT
from support.wiring import LAUNCH
from wheelproof.diagnosis import catalogue
from wheelproof.running.jobs import SELECTABLE
from wheelproof.sets.validation import find_set, load_all
from wheelproof.stages import STAGES
from wheelproof.workspace import Workspace

NAMES = data("names.json")
SESSIONS = data("sessions.json")


def test_the_released_sets_load():
    sets, _ = load_all(Workspace(CHECKOUT))
    assert_kept(NAMES["sets"], [wheel_set.name for wheel_set in sets])


@pytest.mark.processes
def test_nox_has_the_released_sessions(project):
    nox = [*LAUNCH, "nox", "--list", "--json", "-k", "not nothing"]  # That selects them all.
    listed = project.call(*nox, status=0, WHEELPROOF_ROOT=str(CHECKOUT)).stdout
    sessions = [session["name"] for session in json.loads(listed)]
    assert_kept(NAMES["sets"] + NAMES["other nox sessions"], sessions)


@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_file_keeps_its_meaning(name):
    wheel_set = find_set(Workspace(RELEASE), name)
    assert_kept(leaves(SESSIONS[name]["set"]), leaves(msgspec.to_builtins(wheel_set)))
    assert wheel_set.fingerprint == SESSIONS[name]["fingerprint"]


def test_stages():
    assert_kept(NAMES["stages"], STAGES)
    assert_kept(NAMES["selectable stages"], SELECTABLE)


def test_suites():
    assert_kept(NAMES["suites"], [stage.suite for stage in STAGES.values()])


def test_causes():
    assert_kept(NAMES["causes"], [cause.id for cause in catalogue().causes])


def test_workarounds():
    assert_kept(NAMES["workarounds"], catalogue().workarounds)
