"""What a long install shows, and how little a run prints without a terminal."""

import sys
import threading
from types import SimpleNamespace

import pytest

from support.index import LoopbackIndex
from support.project import PYTHON
from wheelproof.cli.display import progress
from wheelproof.cli.terminal import Terminal
from wheelproof.sets.install import Installer
from wheelproof.sets.model import Index, Package, WheelSet
from wheelproof.sets.uv import describe_progress

MIB = 2**20
TWO = "Downloading jaxlib (80.1MiB)\nDownloading rocm-sdk-core (1.5GiB)\n"


@pytest.mark.parametrize(
    ("log", "written", "words"),
    [
        ("Resolved 3 packages in 1ms\n", 0, None),
        (TWO, 3 * MIB, "downloading rocm-sdk-core (1,536.0 MiB) and 1 more, 3.0 MiB unpacked"),
        (TWO + " Downloaded rocm-sdk-core\n", None, "downloading jaxlib (80.1 MiB)"),
        (TWO + " Downloaded jaxlib\n Downloaded rocm-sdk-core\n", 0, None),
        ("   Building rocm==7.13.0\n", 0, "building rocm"),
        ("   Building rocm==7.13.0\n      Built rocm==7.13.0\n", 0, None),
    ],
)
def test_uvs_log_describe_progress(log, written, words):
    assert describe_progress(log, written) == words


@pytest.mark.processes
def test_a_download_that_stalls_shows_the_package_and_the_bytes(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    heard = []
    was_shown = threading.Event()

    def tick(phase):
        heard.append(phase)
        if phase.startswith("downloading big (8.0 MiB), ") and ", 0." not in phase:
            was_shown.set()

    def stall_until_shown(path):
        if path.endswith(".whl"):
            was_shown.wait(20)

    with LoopbackIndex(missing=403) as index:
        index.add("big", "1", {"big/data": "x" * 8 * MIB})
        index.halfway = stall_until_shown
        wheel_set = WheelSet(
            name="s", platform="cpu", python=PYTHON, index=[Index(index.url, ["big"])]
        )
        installer = Installer(["--python", sys.executable], tick)
        installer.build(wheel_set, [Package("big", "1", index.url)], tmp_path / "venv", False)
    assert was_shown.is_set(), set(heard)


def test_without_a_terminal_only_a_long_step_prints_and_only_a_heartbeat(monkeypatch, capsys):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with progress.Progress(Terminal()).activity("matmul") as tick:
        for clock.now in range(75):
            tick(f"phase {clock.now}")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines == [f"matmul phase {seconds}, {seconds} s" for seconds in (10, 40, 70)]


def test_a_heartbeat_fills_only_the_long_silences_of_a_command(monkeypatch, capsys):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    printed = {5: b"one\n", 30: b"two..", 95: b"three\n"}
    with progress.Progress(Terminal()).live_output("command") as (write, tick):
        for clock.now in range(120):
            if clock.now in printed:
                write(printed[clock.now])
            tick("running")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    beats = [f"command running, {seconds} s" for seconds in (60, 90)]
    assert lines == ["command:", "one", "two..", *beats, "three"]
