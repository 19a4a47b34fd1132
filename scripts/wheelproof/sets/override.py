"""Run a GPU that a plugin refuses as another target, by ROCm's override.

The noxfile imports this, so it uses the standard library alone.
"""

import re
from collections.abc import Mapping

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def override_for(target: str) -> str | None:
    """Return the value that makes ROCm report `target`: 11.0.0 for gfx1100, 9.0.10 for gfx90a."""
    match = re.fullmatch(r"gfx(\d{1,2})([0-9a-f])([0-9a-f])", target)
    if match is None:
        return None
    return f"{int(match[1])}.{int(match[2], 16)}.{int(match[3], 16)}"


def target_under(env: Mapping[str, str], target: str | None) -> str | None:
    """Return what ROCm takes a GPU for under these variables, or None if that is not known."""
    if any(name.startswith(f"{OVERRIDE}_") for name in env):  # Each is for one node of a machine.
        return None
    if not env.get(OVERRIDE):
        return target
    match = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", env[OVERRIDE])
    return match and f"gfx{int(match[1])}{int(match[2]):x}{int(match[3]):x}"


def refusal_note(target: str, runs_as: str) -> str:
    """Return the words with which the description of such a set ends."""
    return f"(the plugin refuses {target}, which runs as {runs_as})"
