import pytest

from support.project import CHECKOUT
from support.records import wheel_set
from wheelproof.compiling.subset import unneeded_packages, without
from wheelproof.compiling.targets import compile_target
from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.validation import find_set, load_all
from wheelproof.stages import STAGES
from wheelproof.workspace import Workspace


def test_every_shipped_set_that_can_compile_has_a_description():
    sets, _ = load_all(Workspace(CHECKOUT))
    compilable = [s for s in sets if s.framework.name in PLATFORMS[s.platform].compile]
    assert {s.platform for s in compilable} == {"rocm", "cuda"}
    for each in compilable:
        target = compile_target(each)
        waves = 64 if target.name.startswith("gfx9") else 32
        assert f"threads_per_warp: {waves}\n" in target.description


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "gfx803"}, "no description of gfx803"),
        ({"platform": "cpu", "target": None}, "JAX on cpu cannot compile"),
        ({"packages": ["onnxruntime"]}, "ONNX Runtime on rocm cannot compile"),
    ],
)
def test_what_cannot_be_compiled_for_is_refused(fields, message):
    with pytest.raises(BadInput, match=message):
        compile_target(wheel_set(**fields))


def part_of(name, *stages):
    whole = find_set(Workspace(CHECKOUT), name)
    return without(whole, unneeded_packages(whole, [STAGES[stage] for stage in stages]))


def test_an_index_stays_only_for_the_plugin_and_mujoco_only_for_mjx():
    part = part_of("gfx1151-jax0.11.1", "cross_concat")
    assert (part.index, list(part.pins)) == (
        [],
        ["jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt"],
    )
    assert "playground" in part_of("gfx1151-jax0.11.1", "mjx_reset").pins
    assert "playground" in part_of("gfx1151-jax0.11.1", "ppo").pins
    (index,) = part_of("gfx1151-jax0.9.1", "cross_concat").index
    assert [text.partition("==")[0] for text in index.packages] == [
        "jax-rocm7-plugin",
        "jax-rocm7-pjrt",
    ]
