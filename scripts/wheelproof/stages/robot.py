"""Load a Playground environment with no download and no write into the venv."""

import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

from .check import Check, StageFailure
from .libs import playground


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
