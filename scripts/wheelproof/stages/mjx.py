"""Playground's OP3 robot on MJX, against MuJoCo's C engine.

These compile the stock programs, at default precision and with the whole state returned: the
known fault lives in one fusion, and any change to the program can hide it.
"""

import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

from .check import Check, StageFailure
from .libs import jax, mujoco, np, playground
from .registry import Role, stage

ENVIRONMENTS = 16
MJX_IMPORTS = ("jax", "mujoco", "mujoco_playground")
MJX = Role("MJX", conditions=("meshes",))

# For f32, and for a device that may use TF32. docs/measurements.md shows the margins.
TOLERANCES = {
    "pose": (2e-5, 1e-3),
    "velocity": (1e-3, 2e-2),
    "force": (2e-3, 1e-1),
    "acceleration": (5e-2, 3.0),
    "contact": (0.5, 9.0),
}
FIELDS = {
    "pose": "time ctrl qpos xpos xquat xmat xipos ximat xanchor xaxis geom_xpos geom_xmat "
    "site_xpos site_xmat cam_xpos cam_xmat subtree_com cdof actuator_length",
    "velocity": "qvel cvel cdof_dot",
    "force": "qfrc_bias qfrc_passive qfrc_actuator qfrc_smooth actuator_force qfrc_applied "
    "xfrc_applied qfrc_gravcomp qfrc_fluid qfrc_inverse",
    "acceleration": "qacc qacc_smooth",
    "contact": "qfrc_constraint",
}


@stage(MJX, suite="default", imports=MJX_IMPORTS)
def mjx_reset(check: Check) -> None:
    """`jit(vmap(reset))` of Playground's `Op3Joystick`, 16 environments."""
    env = load_environment(check, "Op3Joystick")
    state = check.run(jax.vmap(env.reset), random_keys(ENVIRONMENTS), precision=None)
    engines = [_at_start(env.mj_model) for _ in range(ENVIRONMENTS)]
    for engine in engines:
        engine.ctrl = 0
        mujoco.mj_forward(env.mj_model, engine)
    _compare(check, env, state, engines, "after reset")


@stage(MJX, suite="default", needs=("devices", "mjx_reset"), imports=MJX_IMPORTS)
def mjx_step(check: Check) -> None:
    """`jit(vmap(step))` of the same, one step at a time from fixed states: airborne, and standing
    still.

    Contacts that move are left out, because healthy builds disagree on them.
    """
    env = load_environment(check, "Op3Joystick")
    model = env.mj_model
    # The reset's shapes are enough, so its long compile is not repeated here.
    shapes = jax.eval_shape(jax.vmap(env.reset), random_keys(ENVIRONMENTS))
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    still = np.zeros((ENVIRONMENTS, model.nu), np.float32)
    step = check.compile(jax.vmap(env.step), shapes, still, precision=None)
    rest = _at_start(model).ctrl.copy()
    for situation, engines in (("airborne", _airborne(model)), ("standing", _standing(model))):
        start = {
            name: _stacked(engines, name).astype(getattr(blank.data, name).dtype)
            for name in ("time", "qpos", "qvel", "qacc_warmstart")
        }
        action = ((_stacked(engines, "ctrl") - rest) / env._config.action_scale).astype(np.float32)
        state = check.call(step, blank.replace(data=blank.data.replace(**start)), action)
        for engine in engines:
            mujoco.mj_step(model, engine, env.n_substeps)
        _compare(check, env, state, engines, situation)


def random_keys(count: int) -> Any:
    """What `jax.random.PRNGKey` gives for the seeds 0 to count - 1."""
    return np.arange(count, dtype=np.uint32)[:, None] * np.array([0, 1], np.uint32)


def _stacked(engines: list[Any], name: str) -> Any:
    return np.array([getattr(engine, name) for engine in engines])


def _at_start(model: Any) -> Any:
    engine = mujoco.MjData(model)
    engine.qpos = model.keyframe("stand_bent_knees").qpos
    engine.ctrl = engine.qpos[7:]
    return engine


def _airborne(model: Any) -> list[Any]:
    """A metre up, every joint moving, and the legs apart so that the feet cannot meet."""
    random = np.random.default_rng(0)
    engines = [_at_start(model) for _ in range(ENVIRONMENTS)]
    for engine in engines:
        engine.qpos[2] += 1
        engine.qpos[7:] += random.uniform(-0.1, 0.1, model.nu)
        engine.joint("l_hip_roll").qpos -= 0.35
        engine.joint("r_hip_roll").qpos += 0.35
        engine.qvel = random.uniform(-0.5, 0.5, model.nv)
        engine.ctrl = engine.qpos[7:] + random.uniform(-0.06, 0.06, model.nu)
    return engines


def _standing(model: Any) -> list[Any]:
    """Settled on the floor by the C engine, each for a little longer than the last."""
    settled = _at_start(model)
    mujoco.mj_step(model, settled, 1000)
    engines = [_at_start(model) for _ in range(ENVIRONMENTS)]
    for engine in engines:
        mujoco.mj_step(model, settled, 20)
        engine.qpos, engine.qvel = settled.qpos, settled.qvel
        engine.qacc_warmstart = settled.qacc_warmstart
    return engines


def _compare(check: Check, env: Any, state: Any, engines: list[Any], when: str) -> None:
    tolerance = {kind: pair[check.may_use_tf32()] for kind, pair in TOLERANCES.items()}
    for kind, names in FIELDS.items():
        for name in names.split():
            got = getattr(state.data, name)
            want = _stacked(engines, name).reshape(got.shape)
            check.close(f"{name} {when}", got, want, tolerance[kind])
    sensors = _stacked(engines, "sensordata")
    types = mujoco.mjtSensor
    loose = {int(types.mjSENS_FORCE): "contact", int(types.mjSENS_ACCELEROMETER): "acceleration"}
    each = [tolerance[loose.get(int(kind), "velocity")] for kind in env.mj_model.sensor_type]
    allowed = np.repeat(each, env.mj_model.sensor_dim)
    check.close(f"sensordata {when}", state.data.sensordata, sensors, allowed)
    _compare_observation(check, env, state, engines, when, tolerance["velocity"])
    check.equal(f"done {when}", state.done, np.zeros(ENVIRONMENTS))
    # The C engine has no counterpart of the rest: rewards, random draws, the solver's workspace.
    check.finite("state", state)


def _compare_observation(
    check: Check, env: Any, state: Any, engines: list[Any], when: str, tolerance: float
) -> None:
    """The newest observation, to within its noise; the history behind it is still all zeros."""
    rest = _at_start(env.mj_model).ctrl.copy()
    newest = np.array(
        [
            [*e.sensor("gyro").data, *e.sensor("upvector").data, *command, *(e.qpos[7:] - rest)]
            for e, command in zip(engines, state.info["command"], strict=True)
        ]
    )
    want, allowed = np.zeros(state.obs.shape), np.zeros(state.obs.shape)
    want[:, : newest.shape[1]] = newest
    allowed[:, : newest.shape[1] + env.mj_model.nu] = env._config.obs_noise + tolerance
    check.close(f"obs {when}", state.obs, want, allowed)


def _tetrahedron_stl() -> bytes:
    corners = [(0, 0, 0), (10, 0, 0), (0, 10, 0), (0, 0, 10)]
    faces = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
    triangles = [
        struct.pack("<12fH", 0, 0, 0, *corners[a], *corners[b], *corners[c], 0) for a, b, c in faces
    ]
    return bytes(80) + struct.pack("<I", len(faces)) + b"".join(triangles)


def write_stand_ins(models: Path, menagerie: Path) -> None:
    """OP3's bodies have explicit inertia and no mesh collides, so any shape keeps the dynamics."""
    for model in (models / "locomotion/op3/xmls").glob("*.xml"):
        for name in re.findall(r'file="([^"]+\.stl)"', model.read_text()):
            mesh = menagerie / "robotis_op3/assets" / name
            mesh.parent.mkdir(parents=True, exist_ok=True)
            mesh.write_bytes(_tetrahedron_stl())


def load_environment(check: Check, name: str) -> Any:
    """Load a Playground environment with no download and no write into the venv."""
    check.devices()
    mjx_env = playground._src.mjx_env
    real = os.environ.get("MENAGERIE_ROOT")
    meshless = playground.dm_control_suite.ALL_ENVS
    if name not in playground.registry.ALL_ENVS:
        raise StageFailure("bad-environment", f"Playground has no environment called {name!r}")
    if not (real or name.startswith("Op3") or name in meshless):
        raise StageFailure("bad-environment", f"there are no stand-in meshes for {name}")
    with tempfile.TemporaryDirectory() as stand_ins:
        if not real:
            write_stand_ins(Path(mjx_env.ROOT_PATH), Path(stand_ins))
        # Playground clones the whole menagerie unless this path exists.
        mjx_env.MENAGERIE_PATH = type(mjx_env.MENAGERIE_PATH)(real or stand_ins)
        if name not in meshless:
            check.details["meshes"] = "real" if real else "stand-in"
        return playground.registry.load(name, config_overrides={"impl": "jax"})
