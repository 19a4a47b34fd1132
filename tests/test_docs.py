"""The manual's links lead somewhere, and the command lines that it shows parse."""

import argparse
import functools
import re
import shlex

import pytest

from support.project import CHECKOUT
from wheelproof.cli.main import call
from wheelproof.sets.files import discover

PAGES = [
    *sorted(CHECKOUT.glob("*.md")),
    *sorted(CHECKOUT.glob("docs/*.md")),
    CHECKOUT / "tests/data/README.md",
]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND_LINE = re.compile(r"(?:^|scripts/run )((?:wheelproof|invoke|jaxcheck|nox)\b[^>;|#]*)")


def name_of(page):
    return str(page.relative_to(CHECKOUT))


def prose_of(page):
    return FENCED.sub("", page.read_text())


@functools.cache
def anchors_of(page):
    """Return the anchors that GitHub gives a page's headings, and those that it sets itself."""
    text = prose_of(page)
    anchors = set(re.findall(r'<a id="([^"]+)"', text))
    for heading in re.findall(r"^#+ (.*)", text, re.MULTILINE):
        anchors.add(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return anchors


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def command_lines():
    lines = set()
    for page in PAGES:
        for language, block in FENCED.findall(page.read_text()):
            if language != "sh":
                continue
            for line in block.replace("\\\n", " ").splitlines():
                if found := COMMAND_LINE.search(line):
                    lines.add(found[1].strip())
    return sorted(lines)


def arguments_of_run(nox_arguments):
    """Check nox's own options, and return what the session gives to `wheelproof run`."""
    parser = argparse.ArgumentParser("nox")
    parser.add_argument("-l", action="store_true")
    parser.add_argument(
        "-s", choices=["lint", "quick", "tests", *discover([CHECKOUT / "sessions"])]
    )
    parser.add_argument("for_run", nargs="*")
    return parser.parse_args(nox_arguments).for_run


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_relative_link_leads_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "code", prose_of(page))
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", text)
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("line", command_lines())
def test_a_command_line_parses(line, capsys):
    program, *arguments = shlex.split(line)
    if program == "jaxcheck":
        arguments = ["check", *arguments]
    elif program == "nox":
        arguments = ["run", *arguments_of_run(arguments)]
    # An unknown flag is reported last, once all else has parsed, and keeps the task from running.
    assert call([*arguments, "--unknown-flag"]) == 2
    assert "unrecognized arguments: --unknown-flag\n" in capsys.readouterr().err
