"""Run a GPU that a plugin refuses as another target, by ROCm's override.

The noxfile imports this, so it uses the standard library alone.
"""

import re

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def override_for(target: str) -> str | None:
    """Return the value that makes ROCm report `target`: 11.0.0 for gfx1100, 9.0.10 for gfx90a."""
    match = re.fullmatch(r"gfx(\d{1,2})([0-9a-f])([0-9a-f])", target)
    if match is None:
        return None
    return f"{int(match[1])}.{int(match[2], 16)}.{int(match[3], 16)}"


def refusal_note(target: str, runs_as: str) -> str:
    """Return the words with which the description of such a set ends."""
    return f"(the plugin refuses {target}, which runs as {runs_as})"
