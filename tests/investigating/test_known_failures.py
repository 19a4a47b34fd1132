"""A mix of versions is warned of, and no repair leads to a set that is known to fail."""

import pytest

from support.canned import CannedSource, status_of
from support.records import HEALTHY, matrix_of, record, stage, wheel_set
from wheelproof.host.model import Gpu, Host
from wheelproof.investigating.repairing.nearest import nearest_set
from wheelproof.investigating.repairing.repairs import move_to
from wheelproof.sets.model import Package
from wheelproof.sets.venv import Venv
from wheelproof.stages import JAX

RADEON = Gpu(vendor="amd", name="GPU", target="gfx1151")
NEAR, FAR = (wheel_set(f"gfx1151-{v}", packages=["jax==1", f"jaxlib=={v}"]) for v in "12")


@pytest.fixture
def venv(tmp_path):
    (tmp_path / "pyvenv.cfg").touch()
    return Venv(tmp_path / "bin/python", "3.12.1", [], frozenset(), {"jax": "1", "jaxlib": "1"})


def nearest(venv, sets, records, gpu=RADEON, system_rocm=None, **more):
    host = Host(system="Linux", gpus=[gpu], system_rocm=system_rocm)
    rows = matrix_of(*records).rows
    return nearest_set(
        venv, JAX, gpu.target or "cuda", None, host=host, sets=sets, rows=rows, **more
    )


@pytest.mark.parametrize("failed", ["ppo_robot", "ppo_4096", "sort"])
def test_a_failure_in_other_work_rules_a_set_out(venv, failed):
    runs = [record(set=NEAR, stages=HEALTHY | {failed: "fail"}), record(set=FAR)]
    assert nearest(venv, [NEAR, FAR], runs).wheel_set == FAR
    assert nearest(venv, [NEAR], runs) is None


def test_a_failure_that_others_outvote_rules_it_out_only_on_that_machine(venv):
    votes = {"m1": "fail", "m2": "ok", "m3": "ok"}
    runs = [record(set=NEAR, stages=HEALTHY | {"ppo": v}, machine=m) for m, v in votes.items()]
    assert nearest(venv, [NEAR], runs, here="m2").wheel_set == NEAR
    assert nearest(venv, [NEAR], runs, here="m1") is None


def test_so_does_a_bad_system_rocm_or_an_old_driver(venv):
    on_system = wheel_set(system_rocm=True)
    assert nearest(venv, [on_system], [], system_rocm="7.1.0") is None
    cuda = wheel_set(platform="cuda", target=None, packages=["jax[cuda13]==1"])
    old, new = (Gpu(vendor="nvidia", name="GPU", driver=v) for v in ("575.57", "580.1"))
    assert nearest(venv, [cuda], [], old) is None
    assert nearest(venv, [cuda], [], new).wheel_set == cuda


def test_a_move_brings_the_flag_without_which_the_set_crashes(venv):
    stages = [stage(*pair) for pair in HEALTHY.items()]
    stages.append(stage("ppo", "fail", cause="host-segfault", cure="command-buffers-off"))
    repair = move_to(nearest(venv, [FAR], [record(set=FAR, stages=stages)]), venv, "")
    assert "--xla_gpu_enable_command_buffer=" in repair.commands[-1]


@pytest.mark.parametrize(
    ("plugin", "pjrt", "is_warned_of"),
    [
        ("0.9.1.post4", "0.9.1.post4", True),
        ("0.10.0+rocm7.14.0", "0.10.0+rocm7.14.1", True),
        ("0.10.0.post1", "0.10.0+rocm7.14.0", False),
    ],
)
def test_a_mix_that_computes_passes_with_a_warning(canned, capsys, plugin, pjrt, is_warned_of):
    versions = {"jaxlib": "0.10.0", "jax-rocm7-plugin": plugin, "jax-rocm7-pjrt": pjrt}
    packages = tuple(Package(*pair, "pypi") for pair in versions.items())
    assert status_of(canned.go("devices,matmul", source=CannedSource(packages=packages))) == 0
    assert ("warning: these are not of one release" in capsys.readouterr().out) is is_warned_of
