"""The scan, on what real plugins made of cross_concat, and on small kernels written for it."""

from pathlib import Path

import pytest

from wheelproof.stages import poison

DATA = Path(__file__).parents[1] / "data"
# A lane takes `set` only if %a, and then `use` if the condition holds.
KERNEL = """
define amdgpu_kernel void @kernel(ptr %p, i1 %a, i1 %b) {{
entry:
  %arguments = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
  br i1 %a, label %set, label %Flow
set:
  br label %Flow
Flow:
  %index = phi i32 [ poison, %entry ], [ 1, %set ]
  %was_set = phi i1 [ false, %entry ], [ true, %set ]
  %not_a = xor i1 %a, true
  br i1 {condition}, label %use, label %end
use:
  {use}
  br label %end
end:
  ret void
}}
"""
LOAD = "%address = getelementptr float, ptr %p, i32 %index\n  %x = load float, ptr %address"


def scanned(module):
    scan = poison.Scan()
    scan.add(module)
    return scan


@pytest.mark.parametrize(
    ("plugin", "miscompiled"), [("0.9.2", ["input_concatenate_fusion"]), ("0.11.1", [])]
)
def test_real_output(plugin, miscompiled):
    module = (DATA / f"cross_concat-{plugin}.ll").read_text()
    assert scanned(module) == poison.Scan(1, miscompiled)


@pytest.mark.parametrize(
    ("condition", "use", "is_flagged"),
    [
        ("%a", LOAD, False),
        ("%was_set", LOAD, False),
        ("%b", LOAD, True),
        ("%not_a", LOAD, True),
        ("%b", "store i32 %index, ptr %p", True),
        ("%b", "%safe = select i1 %a, i32 %index, i32 0\n  store i32 %safe, ptr %p", False),
    ],
)
def test_poison_counts_only_on_a_path_that_a_lane_can_take(condition, use, is_flagged):
    assert bool(scanned(KERNEL.format(condition=condition, use=use)).miscompiled) == is_flagged


def test_branches_in_a_row_inside_a_loop_do_not_multiply_the_paths(monkeypatch):
    """As in a product of sines, where each sine is one such branch."""
    lines = ["define amdgpu_kernel void @kernel() {", "entry:", "  br label %start0"]
    for n in range(40):
        lines += [
            f"start{n}:",
            f"  %c{n} = call i1 @any()",
            f"  br i1 %c{n}, label %set{n}, label %Flow{n}",
        ]
        lines += [f"set{n}:", f"  br label %Flow{n}", f"Flow{n}:"]
        lines += [f"  %x{n} = phi i32 [ poison, %start{n} ], [ 1, %set{n} ]"]
        lines += [
            f"  %y{n} = select i1 %c{n}, i32 %x{n}, i32 0",
            f"  br label %start{(n + 1) % 40}",
        ]
    monkeypatch.setattr(poison, "MOST_STEPS", 500)
    assert scanned("\n".join([*lines, "}"])) == poison.Scan()


def test_a_switch_is_not_called_clean():
    switch = "switch i1 %a, label %set [\n    i1 false, label %Flow\n  ]"
    module = KERNEL.format(condition="%a", use=LOAD)
    assert scanned(module.replace("br i1 %a, label %set, label %Flow", switch)).unfinished


def test_ir_from_before_code_generation_is_not_counted_as_scanned():
    module = KERNEL.format(condition="%a", use=LOAD).replace("kernarg.segment.ptr", "other")
    assert scanned(module).kernels == 0


def test_a_kernel_with_too_many_paths_is_not_called_clean(monkeypatch):
    monkeypatch.setattr(poison, "MOST_STEPS", 2)
    assert scanned(KERNEL.format(condition="%a", use=LOAD)).unfinished == ["kernel"]
