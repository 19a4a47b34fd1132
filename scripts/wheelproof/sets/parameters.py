"""The facts about a set and its platform that a stage can ask for."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from wheelproof.platforms import PLATFORMS
from wheelproof.sets.model import WheelSet
from wheelproof.stages import Stage


def parameters_for(
    stage: Stage, wheel_set: WheelSet, packages: Mapping[str, str]
) -> dict[str, Any]:
    """Return what the stage says that it takes. What the platform does not define is None."""
    platform = PLATFORMS[wheel_set.platform]
    rules = platform.link.get(wheel_set.framework.name)
    if rules:
        rules = dataclasses.replace(rules, imports=[*wheel_set.imports, *rules.imports])
    known = {
        "packages": dict(packages),
        "rules": dataclasses.asdict(rules) if rules else None,
        "provider": platform.onnx_provider,
    }
    return {name: known[name] for name in stage.takes}
