"""From a kernel's name to a line of Python. The modules are made up, in XLA's own notation."""

import sys
import sysconfig
from types import SimpleNamespace

import pytest

from wheelproof.emulator.start_up.locating import locate

PACKAGES = sysconfig.get_path("purelib")


def executable(*stack, metadata="stack_frame_id={}", other="sine"):
    """One whose `fusion.1` was traced under these lines, and `fusion.2` at the first alone."""
    numbered = list(enumerate((line.split(":") for line in stack), 1))
    lines = ["FileNames", *(f'{n} "{file}"' for n, (file, _) in numbered)]
    lines += ["FunctionNames", '1 "f"', "FileLocations"]
    for n, (_, line) in numbered:
        lines.append(f"{n} {{file_name_id={n} function_name_id=1 line={line} end_line=99}}")
    lines += [f"{n} {{file_location_id={n} parent_frame_id={n}}}" for n, _ in numbered]
    fusions = [("cosine", metadata.format(len(stack))), (other, "stack_frame_id=1")]
    for n, (operation, facts) in enumerate(fusions, 1):
        lines += [f"%fused.{n} () -> f32[] {{", f"  ROOT %x.{n} = f32[] {operation}()", "}"]
        lines.append(f"  %fusion.{n} = f32[] fusion(), calls=%fused.{n}, metadata={{{facts}}}")
    module = SimpleNamespace(to_string=lambda: "\n".join(lines))
    return SimpleNamespace(hlo_modules=lambda: [module])


@pytest.mark.parametrize(
    ("kernel", "executables", "origin"),
    [
        ("fusion_1", [executable("/main.py:1", "/net.py:7")], "/net.py:7"),
        ("fusion_1", [executable("/a.py:1", f"{PACKAGES}/b.py:2")], "b.py:2, under /a.py:1"),
        ("fusion_1", [executable("/a.py:1"), executable("/b.py:2", "/a.py:1")], "/a.py:1"),
        ("fusion_1", [executable("/a.py:1"), executable("/b.py:2")], "/a.py:1 or /b.py:2"),
        ("fusion_1", [executable("/a.py:1", "/b.py:2", other="cosine")], "/b.py:2 or /a.py:1"),
        (
            "fusion_1",
            [executable("/a.py:1"), executable("/b.py:2", metadata="")],
            "/a.py:1 or elsewhere",
        ),
        ("fusion_1", [executable("/a.py:1", metadata="")], None),
        ("fusion", [executable("/a.py:1")], None),
    ],
)
def test_each_line_that_a_kernel_may_be_from_is_named(monkeypatch, kernel, executables, origin):
    device = SimpleNamespace(client=SimpleNamespace(live_executables=lambda: executables))
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(devices=lambda: [device]))
    words = locate(f"`s_trap 2` at +4 in kernel {kernel} aborts the program", None)
    assert words == (f". It was compiled from {origin}" if origin else "")
