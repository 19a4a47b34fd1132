"""What a scan's failure says."""

from pathlib import Path

import pytest

from wheelproof.stages import poison
from wheelproof.stages.check import StageFailure
from wheelproof.stages.compiling import CompilingCheck
from wheelproof.stages.protocol import CompileTarget

MISCOMPILED = (Path(__file__).parents[1] / "data/cross_concat-0.9.2.ll").read_text()


@pytest.mark.parametrize(("answer", "cause"), [(True, "miscompile"), (None, "scan-incomplete")])
def test_a_kernel_that_was_compiled_twice_is_named_once(tmp_path, monkeypatch, answer, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(poison, "_uses_poison", lambda blocks: answer)
    check = CompilingCheck(CompileTarget("gfx1151", "", True), "rocm")
    for name in ("a_opt.ll", "b_opt.ll"):
        (check._kept / name).write_text(MISCOMPILED)
    with pytest.raises(StageFailure) as raised:
        check._scan_into(poison.Scan(), None)
    assert raised.value.cause == cause
    assert str(raised.value).count("input_concatenate_fusion") == 1
