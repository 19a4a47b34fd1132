"""`run --venv` counts for a set only in a venv that is that set's, and untouched."""

import base64
import hashlib
import shutil

import pytest
from msgspec.structs import replace

from support.project import PYTHON, wait_until
from wheelproof.errors import BadInput
from wheelproof.running.sources.prebuilt import PrebuiltVenv
from wheelproof.sets.installing import contents
from wheelproof.sets.model import Changes
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

SITE = f"lib/python{PYTHON}/site-packages"
LINK = ("run", "s", "--venv", "v", "--stages", "link")


@pytest.fixture
def small_set(project, pypi):
    """A set `s` for the CPU. It has a cache of its own, which an edit to its venv reaches."""
    project.env["UV_CACHE_DIR"] = str(project.root / "uv-cache")
    del project.env["WHEELPROOF_DEFAULTS"]
    pypi.add("helper", "1", {"helper.py": ""})
    project.session("s", ["helper"])


def test_it_gives_the_record_of_a_fresh_run_with_no_index(project, pypi, amd, indexes):
    indexes('library_paths = ["_rocm_sdk_core/lib"]\n[env]\nXLA_FLAGS = "--own"', draws_in=True)
    project.run("run", "s", "--stages", "link", status=0)
    project.run("install", "s", "--venv", "v", status=0)
    for cache in list((project.root / "v").rglob("__pycache__")):
        shutil.rmtree(cache)
    before = sorted((project.root / "v").rglob("*")), len(pypi.requests), len(amd.requests)

    done = project.run(*LINK, "--label", "node 7", status=0, XLA_FLAGS="--mine")

    assert "Ignoring XLA_FLAGS" in done.stdout
    assert (
        sorted((project.root / "v").rglob("*")),
        len(pypi.requests),
        len(amd.requests),
    ) == before
    fresh, prebuilt = (stored.record for stored in project.records())
    assert prebuilt.machine_label == "node 7"
    same = {name: getattr(fresh, name) for name in ("run_id", "started", "stages")}
    assert replace(prebuilt, machine_label=None, **same) == fresh
    assert project.statuses() == {"install": "ok", "link": "ok"}


def test_a_venv_that_cannot_be_read_is_bad_input(project, small_set, monkeypatch):
    project.run("install", "s", "--venv", "v", status=0)

    def refuse(folder):
        raise PermissionError(13, "Permission denied", str(folder / "lib"))

    monkeypatch.setattr(contents, "stamps", refuse)
    assert "v/lib: Permission denied" in project.run(*LINK, status=2).stderr


def test_a_changed_venv_or_set_is_refused(project, small_set):
    project.run("install", "s", "--venv", "v", status=0)
    site = project.root / "v" / SITE

    project.write(f"v/{SITE}/sitecustomize.py", "")
    assert "sitecustomize.py was added" in project.run(*LINK, status=2).stderr
    (site / "sitecustomize.py").unlink()
    (site / "helper-1.dist-info").rename(site / "helper-2.dist-info")
    assert "helper 1 was removed, helper 2 was added" in project.run(*LINK, status=2).stderr
    assert "Drop --venv" in project.run(*LINK, "--compile-only", status=2).stderr
    assert project.records() == []

    session = find_set(Workspace(project.root), "s")
    shutil.copytree(project.root / "v", project.root / "copy", symlinks=True)
    project.write(f"damaged/{contents.MANIFEST}", '{"format": 1}')
    for folder, wheel_set, changes, problem in [
        ("v", replace(session, env={"A": "1"}), Changes(), "session file of s has changed"),
        ("v", replace(session, name="t", packages=[]), Changes(), "it holds s, not t"),
        ("v", session, Changes(python="3.99"), f"built with Python {PYTHON}"),
        ("v", session, Changes(env={"WHEELPROOF_DEFAULTS": "on"}), "the plain packages"),
        ("copy", session, Changes(), "cannot be moved"),
        ("damaged", session, Changes(), "damaged, or from another version"),
        ("sessions", session, Changes(), "it has no wheelproof-manifest.json"),
        ("nowhere", session, Changes(), "no such folder"),
    ]:
        with pytest.raises(BadInput, match=problem):
            PrebuiltVenv.open(project.root / folder, wheel_set, changes)


def test_a_variant_resumes_without_defaults(project, small_set):
    project.run("install", "s", "--venv", "v", "--env", "A=1", status=0)
    script = """
        import os, sys, time
        assert os.environ["A"] == "1" and "WheelproofDefaults" not in str(sys.meta_path)
        if not os.path.exists("first"):
            open("first", "w").close()
        elif "STOP" in os.environ:
            open(os.environ["STOP"], "w").close()
            time.sleep(60)
    """
    run = (
        "run",
        "s",
        "--venv",
        "v",
        "--script",
        project.write("program.py", script),
        "--repeat",
        "2",
    )
    started = project.root / "started"
    process = project.start(*project.command(*run, "--label", "n1"), STOP=str(started))
    wait_until(started.exists)
    process.terminate()
    process.wait(60)
    assert project.stage("script").counts == {"ok": 1}

    project.run(*run, "--resume", status=0)
    ((_, record),) = project.records()
    assert project.stage("script").counts == {"ok": 2}
    assert (record.variant, record.set.env, record.machine_label) == ("A set", {"A": "1"}, "n1")
    assert "another value of A" in project.run(*run, "--env", "A=2", status=2).stderr


def test_a_moving_set_stays_as_installed_and_a_records_venv_is_refused(project, pypi, small_set):
    pypi.add("jax", "0.9.2")
    pypi.add("jaxlib", "0.9.2")
    project.session("s", ["jax", "jaxlib"], "latest = true")
    project.run("install", "s", "--venv", "v", status=0)
    pypi.add("jax", "0.10.0")
    pypi.add("jaxlib", "0.10.0")
    project.run("run", "s", "--venv", "v", "--script", project.write("empty.py", ""), status=0)
    ((path, record),) = project.records()
    assert (record.variant, record.set.pins["jax"]) == ("JAX 0.9.2", "0.9.2")

    project.run("install", path, "--venv", "w", "--yes", status=0)
    assert "built from a record" in project.run("run", "s", "--venv", "w", status=2).stderr


@pytest.fixture
def venv(tmp_path):
    """The files of a venv with one package, whose RECORD has hashes."""
    (tmp_path / SITE / "a-1.dist-info").mkdir(parents=True)
    (tmp_path / SITE / "a.py").write_text("x = 1")
    (tmp_path / "python").symlink_to("python3")
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"x = 1").digest()).decode().rstrip("=")
    (tmp_path / SITE / "a-1.dist-info/RECORD").write_text(f"a.py,sha256={digest},5\n\nRECORD,,\n")
    return tmp_path


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda site: (site / "a.py").write_text("x = 2"), {"a.py": "edited"}),
        (lambda site: (site / "a.py").chmod(0o755), {"a.py": "edited"}),
        (lambda site: (site / "a.py").unlink(), {"a.py": "removed"}),
        (lambda site: (site / "b.pyc").touch(), {"b.pyc": "added"}),
        (lambda site: (site / "b").symlink_to(site), {"b": "added"}),
        (lambda site: shutil.copytree(site / "a-1.dist-info", site / "__pycache__"), {}),
    ],
)
def test_every_change_shows_except_in_a_bytecode_cache(venv, change, expected):
    before = contents.digests(venv)
    change(venv / SITE)
    changed = contents.changed_paths(before, contents.digests(venv))
    assert changed == {f"{SITE}/{name}": how for name, how in expected.items()}


def test_a_file_that_was_edited_before_the_manifest_shows_by_its_wheels_hash(venv):
    assert contents.unlike_their_wheels(venv, contents.digests(venv)) == []
    (venv / SITE / "a.py").write_text("x = 2")
    assert contents.unlike_their_wheels(venv, contents.digests(venv)) == [f"{SITE}/a.py"]
