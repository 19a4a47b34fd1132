"""--with, with the real uv and indexes on loopback."""

import pytest

from support.wiring import local_project
from wheelproof.pages.cautions import known_danger
from wheelproof.sets.additions import parse_requirements

VERSIONS = "import importlib.metadata as m; print({d.name: d.version for d in m.distributions()})"


@pytest.fixture
def run(project, pypi):
    """Run a program that prints the venv's versions, with a set whose JAX needs any NumPy."""
    for version in ("1.0", "2.0"):
        pypi.add("jax", version, {"jax/__init__.py": ""}, requires=["numpy"])
        pypi.add("numpy", version)
        pypi.add("flax", version, requires=[f"jax>={version}", "numpy<2"])
    project.session("s", ["jax==1.0"])
    command = ["--command", f'python -c "{VERSIONS}"']
    return lambda *flags, status, sets=("s",): project.run(
        "run", *sets, *command, *flags, status=status
    )


def test_it_fits_its_packages_to_the_sets_pins_and_counts_for_no_set(project, run):
    shown = run("--with", "flax", status=0).stdout
    assert all(f"'{name}': '1.0'" in shown for name in ("jax", "flax", "numpy"))
    (stored,) = project.records()
    assert stored.record.versions == {"jax": "1.0", "flax": "1.0", "numpy": "1.0"}
    assert [(p.name, p.version) for p in stored.record.packages] == [
        ("jax", "1.0"),
        ("numpy", "2.0"),
    ]
    assert project.json("matrix")["rows"] == []
    run(status=0)
    assert len(project.json("matrix")["rows"]) == 1


@pytest.mark.parametrize(
    ("requirement", "problem"),
    [
        ("jax==2.0", "does not install beside s"),
        ("flax>=2", "jax>=2.0"),
        ("no-such-package", "no-such-package was not found"),
        ("{pypi}files/jax-1.0-py3-none-any.whl", "only the set may choose jax"),
        ("rocm", "only the set may choose rocm"),
        ("jax-rocm10-pjrt", "only the set may choose jax-rocm10-pjrt"),
        ("./nowhere", "no such file or folder"),
        ("--index-url=x", "is not a requirement"),
        ("", "is not a requirement"),
    ],
)
def test_what_would_not_leave_the_set_as_it_is_is_refused(project, pypi, run, requirement, problem):
    pypi.add("rocm", "0.1.0")
    pypi.add("jax-rocm10-pjrt", "1.0")
    assert problem in run(f"--with={requirement.format(pypi=pypi.url)}", status=2).stderr
    assert project.records() == []


def test_a_folder_that_the_project_depends_on_is_built_afresh(project, run):
    local_project(project, "app", 'dependencies = ["lib"]\n[tool.uv.sources]\nlib.path = "../lib"')
    local_project(project, "lib")
    for value in ("first", "second"):
        project.write("lib/lib.py", f"print({value!r})")
        flags = ["--with", "./app", "--command", "python -I -c 'import lib'"]
        assert f"\n{value}\n" in project.run("run", "s", *flags, status=0).stdout


def test_a_fault_with_it_is_no_warning_about_the_set_and_its_report_lists_them(project, run):
    project.write("p.py", "print('Memory access fault by GPU node-1')")
    project.run("run", "s", "--script", "p.py", "--with", "flax", "--pause", "0", status=1)
    (stored,) = project.records()
    assert known_danger(stored.record.set, [stored], ["script"]) is None
    assert "flax 1.0, numpy 1.0" in project.run("report", "s", status=0).stdout


def test_a_package_of_the_sets_own_index_stays_that_one(project, pypi, amd, run):
    pypi.add("rocm", "9.0")
    amd.add("rocm", "7.0")
    pypi.add("tool", "1.0", requires=["rocm"])
    project.session("s", ["jax==1.0"], f'[[index]]\nurl = "{amd.url}"\npackages = ["rocm==7.0"]')
    assert "'rocm': '7.0'" in run("--with", "tool", status=0).stdout
    assert not [name for name in pypi.downloads if name.startswith("rocm")]


def test_a_comparison_goes_on_past_a_set_that_it_does_not_fit(project, run):
    project.session("new", ["jax==2.0"])
    done = run("--with", "flax>=2", sets=["s", "new"], status=2)
    assert "does not install beside s" in done.stdout
    assert [stored.record.set.name for stored in project.records()] == ["new"]


@pytest.mark.parametrize("flags", ["", "--stages devices --command true", "--no-gpu"])
def test_it_is_for_a_program_alone(project, pypi, run, flags):
    project.run("run", "s", "--with", "flax", *flags.split(), status=2)
    assert pypi.requests == []


def test_it_reads_requirements_as_uv_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flax").mkdir()
    (tmp_path / "a-1-py3-none-any.whl").touch()
    given = [" flax , optax[a,b]>=0.2,<1", ".[test]", "a-1-py3-none-any.whl", "git+https://h/r@v1"]
    assert parse_requirements(given) == [
        *("flax", "optax[a,b]>=0.2,<1"),
        *(f"{tmp_path}[test]", f"{tmp_path}/a-1-py3-none-any.whl", "git+https://h/r@v1"),
    ]
