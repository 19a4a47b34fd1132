"""From a kernel's name to a line of Python. The modules are made up, in XLA's own notation."""

import sys
import sysconfig
from types import SimpleNamespace

import pytest

from wheelproof.emulator.start_up.locating import locate

PACKAGES = sysconfig.get_path("purelib")


def executable(*stack, metadata="stack_frame_id={}"):
    """One whose only fusion was traced under these lines, outermost first."""
    numbered = list(enumerate((line.split(":") for line in stack), 1))
    lines = ["FileNames", *(f'{n} "{file}"' for n, (file, _) in numbered)]
    lines += ["FunctionNames", '1 "f"', "FileLocations"]
    for n, (_, line) in numbered:
        lines.append(f"{n} {{file_name_id={n} function_name_id=1 line={line} end_line=99}}")
    lines += [f"{n} {{file_location_id={n} parent_frame_id={n}}}" for n, _ in numbered]
    lines.append(f"%fusion.1 = f32[] fusion(), metadata={{{metadata.format(len(stack))}}}")
    module = SimpleNamespace(to_string=lambda: "\n".join(lines))
    return SimpleNamespace(hlo_modules=lambda: [module])


@pytest.mark.parametrize(
    ("kernel", "executables", "origin"),
    [
        ("fusion_1", [executable("/main.py:1", "/net.py:7")], "/net.py:7"),
        ("fusion_1", [executable("/a.py:1", f"{PACKAGES}/b.py:2")], "b.py:2, under /a.py:1"),
        ("fusion_1", [executable("/a.py:1"), executable("/b.py:2", "/a.py:1")], "/a.py:1"),
        ("fusion_1", [executable("/a.py:1"), executable("/b.py:2")], None),
        ("fusion_1", [executable("/a.py:1"), executable("/b.py:2", metadata="")], None),
        ("fusion", [executable("/a.py:1")], None),
    ],
)
def test_a_line_is_named_only_if_it_is_certain(monkeypatch, kernel, executables, origin):
    device = SimpleNamespace(client=SimpleNamespace(live_executables=lambda: executables))
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(devices=lambda: [device]))
    words = locate(f"`s_trap 2` at +4 in kernel {kernel} aborts the program", None)
    assert words == (f". It was compiled from {origin}" if origin else "")
