"""A rollout on MJX as training makes one: many steps in one program, and a model for each robot."""

import copy
from typing import Any

from .check import Check
from .libs import jax, mujoco, mujoco_mjx, np
from .mjx import MJX_IMPORTS
from .registry import stage

ROLLOUT_ROBOTS = 128
ROLLOUT_STEPS = 40
ROLLOUT_CALLS = 3

# For f32, and for a device that may use TF32. docs/measurements.md shows the margins.
ROLLOUT_TOLERANCES = {
    "qpos": (5e-4, 1e-3),
    "qvel": (1e-2, 5e-2),
    "force": (0.2, 1.5),
    "torque": (3e-2, 0.1),
}

RANDOMISED_FIELDS = ("body_mass", "body_inertia", "geom_friction", "dof_armature", "dof_damping")
DERIVED_FIELDS = ("body_subtreemass", "body_invweight0", "dof_invweight0")
"""What MuJoCo computes from the randomised fields."""

_LEG_MJCF = """
<body pos="{x} {y} 0">
  <joint name="hip{leg}" axis="0 1 0"/>
  <geom type="capsule" fromto="0 0 0 {knee} 0 -0.12" size="0.015" mass="0.3"/>
  <body pos="{knee} 0 -0.12">
    <joint name="knee{leg}" axis="0 1 0"/>
    <geom type="capsule" fromto="0 0 0 {foot} 0 -0.12" size="0.012" mass="0.2"/>
    <geom type="sphere" pos="{foot} 0 -0.12" size="0.025" mass="0.05" contype="1"/>
    <site name="shin{leg}" euler="20 30 40"/>
  </body>
</body>
"""
_QUADRUPED_MJCF = """
<mujoco>
  <option timestep="0.004" iterations="8" ls_iterations="10"/>
  <default>
    <geom contype="0" conaffinity="0" friction="1.5"/>
    <joint armature="0.01" damping="1"/>
    <position kp="30"/>
  </default>
  <worldbody>
    <geom type="plane" size="1 1 1" conaffinity="1"/>
    <body pos="0 0 0.265">
      <freejoint/>
      <geom type="box" size="0.18 0.1 0.03" mass="4"/>
      {legs}
    </body>
  </worldbody>
  <actuator>{motors}</actuator>
  <sensor>{forces}{torques}</sensor>
</mujoco>
"""


@stage("MJX", suite="full", imports=MJX_IMPORTS)
def mjx_rollout(check: Check) -> None:
    """40 steps of 128 quadrupeds under `scan` and `vmap`, each with its own masses, friction and
    damping, called three times: every position, velocity, and force and torque sensor.

    Force sensors are reported to fault in such a program on gfx1201 with JAX 0.8.2, where a single
    step passes. That was another robot, and this stage has not been shown to trigger it.
    """
    check.devices()
    stock = _quadruped()
    models = [_randomised(stock, seed) for seed in range(ROLLOUT_ROBOTS)]
    fields = {}
    for name in RANDOMISED_FIELDS + DERIVED_FIELDS:
        fields[name] = np.array([getattr(model, name) for model in models], np.float32)
    shared = mujoco_mjx.put_model(stock, impl="jax")

    def roll_out(own_fields: Any, start: Any, controls: Any) -> Any:
        model = shared.replace(**own_fields)

        def step(data: Any, control: Any) -> Any:
            data = mujoco_mjx.step(model, data.replace(ctrl=control))
            return data, _readings(data)

        data = mujoco_mjx.make_data(stock, impl="jax").replace(**start)
        # Training returns the whole state too, without which XLA would drop much of the work.
        return jax.lax.scan(step, data, controls)

    engines = [_settled(model) for model in models]
    controls = _swaying(stock)
    program = check.compile(
        jax.vmap(roll_out), fields, _initial_state(engines), controls[0], precision=None
    )
    for call, part in enumerate(controls, start=1):
        # Each call goes on from where the C engine is, so that no two have the same answer.
        last, got = check.call(program, fields, _initial_state(engines), part)
        want = list(map(_roll_out_in_c, models, engines, part))
        for name, limits in ROLLOUT_TOLERANCES.items():
            expected = np.array([robot[name] for robot in want])
            limit = limits[check.may_use_tf32()]
            check.close(f"{name} in call {call}", got[name], expected, limit)
        check.finite(f"the state after call {call}", last)


def _quadruped() -> Any:
    """Return a model with two joints in each leg, of which only the feet touch the floor."""
    parts = {"legs": "", "motors": "", "forces": "", "torques": ""}
    for leg, (x, y) in enumerate([(0.16, 0.12), (0.16, -0.12), (-0.16, 0.12), (-0.16, -0.12)]):
        parts["legs"] += _LEG_MJCF.format(leg=leg, x=x, y=y, knee=-x / 2, foot=x / 2)
        parts["motors"] += f'<position joint="hip{leg}"/><position joint="knee{leg}"/>'
        parts["forces"] += f'<force site="shin{leg}"/>'
        parts["torques"] += f'<torque site="shin{leg}"/>'
    return mujoco.MjModel.from_xml_string(_QUADRUPED_MJCF.format(**parts))


def _randomised(stock: Any, seed: int) -> Any:
    """Return a copy of the model with each element of each randomised field scaled by up to 30%."""
    random = np.random.default_rng(seed)
    model = copy.copy(stock)
    for name in RANDOMISED_FIELDS:
        values = getattr(model, name)
        values *= random.uniform(0.7, 1.3, values.shape)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _settled(model: Any) -> Any:
    """Return a C engine whose robot has come to rest on its feet."""
    engine = mujoco.MjData(model)
    mujoco.mj_step(model, engine, 250)
    return engine


def _swaying(model: Any) -> Any:
    """Return the joints' targets by call, robot, step and joint.

    They are so gentle that no foot lifts or slips, so rounding errors die away.
    """
    random = np.random.default_rng(0)
    shape = (1, ROLLOUT_ROBOTS, 1, model.nu)
    steps = np.arange(ROLLOUT_CALLS * ROLLOUT_STEPS).reshape(ROLLOUT_CALLS, 1, ROLLOUT_STEPS, 1)
    angles = random.uniform(4, 10, shape) * steps * model.opt.timestep
    return (random.uniform(-0.03, 0.03, shape) * np.sin(angles)).astype(np.float32)


def _initial_state(engines: list[Any]) -> dict[str, Any]:
    state = {}
    for name in ("qpos", "qvel", "qacc_warmstart"):
        state[name] = np.array([getattr(engine, name) for engine in engines], np.float32)
    return state


def _readings(data: Any) -> dict[str, Any]:
    force, torque = data.sensordata.reshape(2, -1)
    return {"qpos": data.qpos, "qvel": data.qvel, "force": force, "torque": torque}


def _roll_out_in_c(model: Any, engine: Any, controls: Any) -> dict[str, Any]:
    history: dict[str, list[Any]] = {name: [] for name in ROLLOUT_TOLERANCES}
    for control in controls:
        engine.ctrl = control
        mujoco.mj_step(model, engine)
        for name, values in _readings(engine).items():
            history[name].append(values.copy())
    return history
