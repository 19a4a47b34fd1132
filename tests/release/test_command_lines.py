"""The released tasks, flags, positionals and choices."""

import re
import sys

import pytest

from release.released import assert_kept, lines
from support.wiring import LAUNCH

LINES = lines("command-lines.txt")
COMMANDS = sorted({re.match(r"jaxcheck|wheelproof \S+", line)[0] for line in LINES})
TASKS = [command.split()[1] for command in COMMANDS if command != "jaxcheck"]


def words(line):
    return line.replace("jaxcheck", "wheelproof check", 1).split()[1:]


def flags(text):
    return re.findall(r"--[\w-]+", text)


@pytest.mark.parametrize("line", LINES)
def test_a_released_command_line_parses(project, line):
    # An unknown flag is reported last, once all else has parsed, and keeps the task from running.
    done = project.run(*words(line), "--unknown-flag", status=2)
    assert "unrecognized arguments: --unknown-flag\n" in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_shows_the_released_flags(project, command):
    used = " ".join(line for line in LINES if line.startswith(f"{command} "))
    shown = project.run(*words(command), "--help", status=0, COLUMNS="1000").stdout
    assert_kept(flags(used), flags(shown))


@pytest.mark.processes
@pytest.mark.parametrize("listing", ["wheelproof --help", "wheelproof -h", "invoke --list"])
def test_the_released_tasks_are_listed(project, listing):
    shown = project.call(*LAUNCH, *listing.split(), status=0).stdout
    assert_kept(TASKS, re.findall(r"^ +(\S+)", shown, re.MULTILINE))


def test_version(project):
    assert re.match(r"wheelproof \d", project.run("--version", status=0).stdout)


@pytest.mark.processes
@pytest.mark.parametrize("platform", ["cpu", "rocm", "cuda", "metal", "mps"])
def test_jaxcheck_takes_a_released_platform(project, platform):
    script = project.write("p.py", "")
    done = project.run("check", "--platform", platform, "--script", script)
    assert done.returncode != 2, done.text


@pytest.mark.processes
def test_rocm_run_passes_on_the_arguments_and_the_status(project):
    program = [sys.executable, "-c", "import sys; print(*sys.argv[1:]); sys.exit(7)", "--help", "a"]
    assert project.call(*LAUNCH, "rocm-run", *program, status=7).stdout == "--help a\n"
    assert project.call(*LAUNCH, "rocm-run", "--", *program, status=7).stdout == "--help a\n"


@pytest.mark.processes
@pytest.mark.parametrize(("arguments", "status"), [(["-h"], 0), (["--help"], 0), ([], 2)])
def test_rocm_run_shows_its_usage(project, arguments, status):
    assert "rocm-run COMMAND" in project.call(*LAUNCH, "rocm-run", *arguments, status=status).text
