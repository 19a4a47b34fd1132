"""Prose is wrapped in a terminal, and what users copy is not."""

import pytest

from wheelproof.cli.terminal import Terminal

PROSE = "the plugin for this well-known GPU could not be loaded, and no other was found"


@pytest.fixture
def screen(monkeypatch):
    """A terminal of 40 columns, without colours."""
    for name, value in {"FORCE_COLOR": "1", "NO_COLOR": "1", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TERM", "xterm")


@pytest.mark.parametrize("indent", [0, 4])
def test_prose_breaks_between_words(screen, capsys, indent):
    Terminal().say(PROSE, indent=indent)
    lines = capsys.readouterr().out.splitlines()
    assert " ".join(lines).split() == PROSE.split()
    assert all(len(line) <= 40 and line.startswith(" " * indent) for line in lines)


@pytest.mark.parametrize(
    "copied",
    [
        "`git remote add upstream https://example.org/a-b`",
        "/home/me/a long/folder name/results/cpu-jax0.11.1/record.json",
        'XLA_FLAGS="--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer="',
    ],
)
def test_what_is_copied_stays_on_one_line(screen, capsys, copied):
    Terminal().say(f"{PROSE} {copied} {PROSE}", indent=2)
    assert copied in capsys.readouterr().out


def test_the_commands_of_a_remedy_stay_as_they_are(screen, capsys):
    commands = "uv pip install --python .venv jax==0.11.1 jaxlib==0.11.1 &&\njaxcheck"
    Terminal().problem("no GPU", f"{PROSE}\n\n{commands}")
    assert capsys.readouterr().out.endswith(f"\n\n{commands}\n")


def test_a_pipe_gets_whole_lines(monkeypatch, capsys):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", "40")
    Terminal().say(PROSE, indent=2)
    assert capsys.readouterr().out == f"  {PROSE}\n"
