"""The definitions of the commands, and the parsers that are built from them."""

import importlib
import shlex
from pathlib import Path

import pytest

from wheelproof.cli.usage import COMMANDS, build_parser, format_task_list


def parse(line):
    task, *words = shlex.split(line)
    return vars(build_parser(COMMANDS[task], task).parse_args(words))


@pytest.mark.parametrize("task", COMMANDS)
def test_every_task_has_a_module_help_and_json(task):
    assert callable(
        importlib.import_module(f"wheelproof.cli.commands.{COMMANDS[task].__name__}").run
    )
    text = build_parser(COMMANDS[task], task).format_help()
    assert "--json" in text
    assert "%(" not in text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run", {"name": None, "stages": None, "variables": [], "timeout": None, "pause": 60}),
        ("run --stages a b --stages c", {"stages": ["a", "b", "c"], "no_gpu": False}),
        ("run --env=A=1 --env B=2 x", {"name": "x", "variables": ["A=1", "B=2"]}),
        ("run --python 3.13 x y z --json", {"name": "x", "others": ["y", "z"], "all": False}),
        ("bench x", {"timeout": 3600, "sweep": False, "env": "Op3Joystick", "envs": None}),
        ("bench x --envs 1,2 3 --set-env A=1", {"envs": [[1, 2], [3]], "variables": ["A=1"]}),
        ("check", {"out": Path("results"), "python": None, "repeat": 1}),
        ("sets", {"names": []}),
        ("sets --target GFX1151 a b", {"names": ["a", "b"], "target": "gfx1151"}),
        ("diff x --json y", {"a": "x", "b": "y", "json": True}),
    ],
)
def test_what_a_command_gets(line, expected):
    args = parse(line)
    assert {name: args[name] for name in expected} == expected


@pytest.mark.parametrize(
    "line",
    [
        "run --stages a --suite quick",
        "run --timeout nan",
        "run --no-g",
        "run --all --resume --restart",
        "bench x --envs 1,,2",
        "bisect x --good 1 --bad 2",
        "install x",
        "diff x",
    ],
)
def test_bad_usage_is_status_2(line):
    with pytest.raises(SystemExit) as stop:
        parse(line)
    assert stop.value.code == 2


def test_the_list_of_tasks_fits_one_screen():
    lines = format_task_list("scripts/run wheelproof", {}).splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(("task", "flag"), [("run", "--emulate"), ("check", "--script")])
def test_the_everyday_flags_are_on_the_first_screen(monkeypatch, task, flag):
    monkeypatch.setenv("COLUMNS", "80")
    screen = " ".join(build_parser(COMMANDS[task], task).format_help().splitlines()[:23])
    assert "--suite" in screen
    assert flag in screen
