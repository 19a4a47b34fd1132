"""From what a user needs of a set to the stages that must pass."""

from collections.abc import Sequence

from wheelproof.errors import BadInput
from wheelproof.report.cells import stages_in
from wheelproof.stages import FRAMEWORKS, LOAD, STAGES, Framework
from wheelproof.text import did_you_mean

_DEFAULT_FRAMEWORK, *_OTHER_FRAMEWORKS = FRAMEWORKS


def needed_stages(needs: Sequence[str]) -> list[str]:
    """Return the stages for the words after --need. A column stands for all of its stages."""
    selectable = [stage for stage in STAGES.values() if stage.suite]
    groups = {stage.group.lower(): stage.group for stage in selectable}
    names = [stage.name for stage in selectable]
    stages = []
    for need in " ".join(needs).lower().replace(",", " ").split():
        if groups.get(need) == LOAD:
            continue  # Every set is judged on loading anyway.
        if need in groups:
            stages += stages_in(groups[need])
        elif need in names:
            stages.append(need)
        else:
            otherwise = f"Use a stage, or one of {', '.join(groups)}."
            remedy = did_you_mean(need, [*groups, *names], otherwise)
            raise BadInput(f"--need: unknown need '{need}'", remedy)
    return stages


def framework_for(needed: Sequence[str]) -> Framework:
    """Return the framework to advise on: the first one, unless a needed stage tests another."""
    for framework in _OTHER_FRAMEWORKS:
        for stage in framework.stages:
            if stage.name in needed:
                return framework
    return _DEFAULT_FRAMEWORK


def stages_asking_for(framework: Framework) -> list[str]:
    """Return the stages to need in order to have a set judged as one of this framework."""
    if framework == _DEFAULT_FRAMEWORK:
        return []
    return [stage.name for stage in framework.stages if stage.suite]
