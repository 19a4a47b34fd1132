import contextlib
import json
import tomllib

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from support.project import CHECKOUT
from wheelproof.errors import BadInput
from wheelproof.pages.reference import session_schema
from wheelproof.sets.files import Session, sessions_in
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.validation import find_set, load, load_all
from wheelproof.workspace import Workspace

CLEAN = 'platform = "rocm"\ntarget = "gfx1151"\npython = "3.12"\npackages = ["jax==0.11.1"]\n'
INDEX = '[[index]]\nurl = "https://example.org/"\npackages = ["rocm"]\n'
MANY = CLEAN.replace(
    'target = "gfx1151"', 'name = "{target}-x"\ntargets = ["gfx942", "gfx1102 as gfx1100"]'
)
DEVICE_INDEX = INDEX.replace('"rocm"', '"rocm[device-{target}]"')


def read(tmp_path, content):
    path = tmp_path / "mine.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [load(entry) for entry in sessions_in(path)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("platform", "Platform").replace("rocm", "ROCm").replace("gfx", "GFX"),
        CLEAN.replace('"', '" ').replace("\n", "  \n"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "problem", "remedy"),
    [
        (CLEAN.replace("packages", "pakages"), "pakages: unknown key", "Did you mean 'packages'"),
        (CLEAN + INDEX.replace("url", "uri"), "index.uri: unknown key", "Did you mean 'url'"),
        (CLEAN + INDEX + 'description = "x"', "index.description", "Move it above"),
        (CLEAN.replace('"3.12"', "3.10"), "python: Expected `str`", "in quotes"),
        (CLEAN.replace('python = "3.12"', ""), "python: missing", '"3.12"'),
        (CLEAN.replace("rocm", "vulkan"), "platform:", "cpu, cuda"),
        (CLEAN.replace('target = "gfx1151"', ""), "target: missing", "gfx1151"),
        (CLEAN.replace("jax==", "jax="), "is not a requirement", "jax==0.11.1"),
        (CLEAN.replace("jax==0.11.1", "--index-url=x"), "is not a requirement", "jax==0.11.1"),
        (CLEAN.replace("jax==0.11.1", "ROCm_SDK_core"), "only a placeholder", "[[index]]"),
        (CLEAN + INDEX.replace('"rocm"', '"jax"'), "listed twice", "[[index]]"),
        (CLEAN + INDEX.replace("https://", ""), "index:", "https://"),
        (CLEAN + 'name = "../up"', "name:", "letters"),
        (CLEAN + 'name = "tests"', "name:", "other than"),
        (CLEAN + 'library_paths = ["../lib"]', "library_paths:", "below site-packages"),
        (CLEAN + "[env]\nA = 1", "env:", '"value"'),
        (
            CLEAN.replace('target = "gfx1151"', 'targets = ["gfx942", "gfx950"]'),
            "name:",
            "{target}",
        ),
        (CLEAN + 'runs_as = "11.0.0"', "runs_as: '11.0.0' is not", 'runs_as = "gfx1100"'),
        (CLEAN + 'runs_as = "gfx1151"', "not another AMD target", 'runs_as = "gfx1100"'),
        (CLEAN.replace("rocm", "cpu").replace("target", "runs_as"), "only an AMD", "beside target"),
        (MANY + 'runs_as = "gfx1100"', "which of the targets", "gfx1102 as gfx1100"),
        (CLEAN.replace("jax==0.11.1", "numpy") + "latest = true", "does not name jax", '"jax"'),
        (CLEAN + "latest = true\nnightly = true\n" + INDEX, "latest: a set cannot", "without"),
        (CLEAN + "does_not_resolve = true", "does_not_resolve: Expected `str`", "has closed"),
        (CLEAN + 'xla_flags = "--a"', "xla_flags: must be a table", "[xla_flags]"),
        (CLEAN + '[xla_flags]\ngfx1151 = "--a"', "'gfx1151' is not one flag", '= ["gfx1102"]'),
        (CLEAN + '[xla_flags]\n"--a" = ["gfx115"]', "not among the file's targets", "Correct"),
        (CLEAN + '[env]\nXLA_FLAGS = 1\n[xla_flags]\n"--a" = ["gfx1151"]', "env:", '"value"'),
        (CLEAN + "oops", "line 5", "Correct that line"),
        (b"# caf\xe9\n", "is not UTF-8", "Save"),
        (CLEAN.encode("utf-16"), "is not UTF-8", "Save"),
        ("#" * 70_000, "limit of 64,000", "Shorten"),
    ],
)
def test_a_faulty_file_gives_file_key_and_remedy(tmp_path, content, problem, remedy):
    with pytest.raises(BadInput) as caught:
        read(tmp_path, content if isinstance(content, bytes) else content + "\n")
    assert "mine.toml" in caught.value.problem
    assert problem in caught.value.problem
    assert remedy in caught.value.remedy


def test_one_file_stands_for_many_targets(tmp_path):
    many = CLEAN.replace(
        'target = "gfx1151"', 'name = "{target}-x"\ntargets = ["gfx942", "gfx950"]'
    )
    sets = read(tmp_path, many + DEVICE_INDEX)
    assert [(s.name, s.target, s.index[0].packages) for s in sets] == [
        ("gfx942-x", "gfx942", ["rocm[device-gfx942]"]),
        ("gfx950-x", "gfx950", ["rocm[device-gfx950]"]),
    ]


def test_only_the_target_that_runs_as_another_is_changed(tmp_path):
    text = MANY + 'description = "For {target}"\n' + DEVICE_INDEX + '[env]\nA = "b"'
    plain, refused = read(tmp_path, text)
    assert (plain.runs_as, plain.env, plain.description) == (None, {"A": "b"}, "For gfx942")
    assert (refused.name, refused.target, refused.runs_as) == ("gfx1102-x", "gfx1102", "gfx1100")
    assert refused.description == "For gfx1102 (the plugin refuses gfx1102, which runs as gfx1100)"
    assert refused.env == {"HSA_OVERRIDE_GFX_VERSION": "11.0.0", "A": "b"}
    assert refused.index[0].packages == ["rocm[device-gfx1100]"]


def test_a_flag_goes_to_its_own_targets_after_those_for_all(tmp_path):
    flags = '[XLA-Flags]\n" --xla_A=b-c" = ["GFX1102 "]\n"--d=" = ["gfx1102", "gfx942"]\n'
    plain, refused = read(tmp_path, f'{MANY}[env]\nXLA_FLAGS = "--all"\n{flags}')
    assert plain.env == {"XLA_FLAGS": "--all --d="}
    assert refused.env["XLA_FLAGS"] == "--all --xla_A=b-c --d="


@pytest.mark.parametrize(("runs_as", "value"), [("GFX1030", "10.3.0"), ("gfx90a", "9.0.10")])
def test_the_override_follows_from_the_target(tmp_path, runs_as, value):
    (wheel_set,) = read(tmp_path, f'{CLEAN}runs_as = "{runs_as}"')
    assert wheel_set.env == {"HSA_OVERRIDE_GFX_VERSION": value}


def copy(project, name, like):
    project.run("new-session", name, "--like", like, status=0)
    return find_set(Workspace(project.root), name)


def test_a_copy_keeps_the_override_for_the_same_target_only_and_no_mark(project):
    marks = 'preferred = true\ndoes_not_resolve = "gone"\n'
    project.write("sessions/x.toml", MANY + marks + DEVICE_INDEX)
    refused = find_set(Workspace(project.root), "gfx1102-x")
    same = copy(project, "gfx1102-mine", "gfx1102-x")
    assert same == replace(refused, name="gfx1102-mine", preferred=False, does_not_resolve="")
    for like in ("gfx1102-x", "gfx1102-mine"):
        other = copy(project, f"gfx1201-like-{like}", like)
        assert (other.target, other.runs_as, other.description) == ("gfx1201", None, "")
        assert (other.env, other.index[0].packages) == ({}, ["rocm[device-gfx1201]"])


def test_a_copy_gets_the_flags_and_the_override_of_its_own_target(project):
    flags = '[xla_flags]\n"--a" = ["gfx942"]\n"--b" = ["GFX1102"]\n'
    project.write("sessions/x.toml", f'{MANY}[env]\nXLA_FLAGS = "--all"\n{flags}')
    assert copy(project, "mine", "gfx942-x").env == {"XLA_FLAGS": "--all --a"}
    assert copy(project, "gfx1201-mine", "gfx942-x").env == {"XLA_FLAGS": "--all"}
    refused = copy(project, "gfx1102-mine", "gfx942-x")
    assert (refused.runs_as, refused.env["XLA_FLAGS"]) == ("gfx1100", "--all --b")


def test_a_copy_changes_a_target_that_is_written_out(project):
    project.write("sessions/x.toml", CLEAN + DEVICE_INDEX.replace("{target}", "gfx1151"))
    assert copy(project, "gfx1201-mine", "x").index[0].packages == ["rocm[device-gfx1201]"]


def test_two_files_with_one_name_fail_alone(project):
    for stem, name in (("a", "same"), ("b", "same"), ("c", "other")):
        project.write(f"sessions/{stem}.toml", f'{CLEAN}name = "{name}"')
    sets, errors = load_all(Workspace(project.root))
    assert [s.name for s in sets] == ["other"]
    assert "also defined by a.toml" in errors[0].problem


def test_the_shipped_sets_are_sound_and_fit_the_schema():
    sets, errors = load_all(Workspace(CHECKOUT))
    assert errors == []
    assert {"gfx942-jax0.11.0-rocm10.0.0", "gfx1151-nightly", "cpu-onnxruntime"} <= {
        s.name for s in sets
    }
    for wheel_set in sets:
        assert all(
            i is None for t, i in wheel_set.requirements if package_name(t) in ("jax", "jaxlib")
        )
    for path in (CHECKOUT / "sessions").glob("amd-*.toml"):
        jsonschema.validate(tomllib.loads(path.read_text()), json.loads(session_schema()))


words = st.sampled_from(
    ["rocm", "gfx1151", "3.12", "jax", "https://x/", "http://[", "a @ b", "{target}"]
)
keys = st.sampled_from([*WheelSet.__struct_fields__, "url", "find_links"])
values = st.recursive(
    words | st.text(max_size=8) | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(keys, values, max_size=2))
def test_any_table_is_a_set_or_a_clear_error(changes):
    table = {"name": "x", **tomllib.loads(CLEAN), **changes}
    with contextlib.suppress(BadInput):
        assert load(Session("x", CHECKOUT / "x.toml", table)).requirements


@given(st.integers(0, len(CLEAN + INDEX)), st.integers(0, 5), st.binary(max_size=5))
def test_any_damage_to_a_file_is_a_set_or_a_clear_error(tmp_path_factory, at, cut, junk):
    data = (CLEAN + INDEX).encode()
    with contextlib.suppress(BadInput):
        assert (
            read(tmp_path_factory.getbasetemp(), data[:at] + junk + data[at + cut :])[0].name
            == "mine"
        )
