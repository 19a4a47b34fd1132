"""From what a user needs of a set to the stages that must pass."""

from collections.abc import Sequence
from typing import NamedTuple

from wheelproof.errors import BadInput
from wheelproof.stages import FRAMEWORKS, INSTALL, LOAD, STAGES, SUITES, Framework, Stage, role_of
from wheelproof.text import did_you_mean

_DEFAULT_FRAMEWORK, *_OTHER_FRAMEWORKS = FRAMEWORKS
_SYNONYMS = {"simulation": "mjx", "training": "ppo"}


class Needs(NamedTuple):
    required: list[str]
    if_tested: list[str]
    """These count if they fail, and are not missed if they have not run."""


def suite_stages() -> list[str]:
    return [INSTALL] + [name for name, stage in STAGES.items() if _is_evidence(stage)]


def _is_evidence(stage: Stage) -> bool:
    return stage.suite is not None and stage.role.is_weighed


def stages_in(group: str) -> list[str]:
    return [name for name in suite_stages() if role_of(name).group == group]


def parse_needs(needs: Sequence[str]) -> Needs:
    """Return the stages for the words after --need.

    A column stands for all of its stages, but of those it requires only what a default run tests.
    A column that only the full suite tests, such as training, is required whole. What training
    relies on counts only if it was tested, since a report of training has no result for it.
    """
    selectable = [
        each for each in STAGES.values() if _is_evidence(each) and not each.role.is_defect
    ]
    groups = {stage.group.lower(): stage.group for stage in selectable}
    names = [stage.name for stage in selectable]
    parsed = Needs([], [])
    for need in " ".join(needs).lower().replace(",", " ").split():
        need = _SYNONYMS.get(need, need)
        if groups.get(need) == LOAD:
            continue  # Every set is judged on loading anyway.
        if need in groups:
            column = stages_in(groups[need])
            usual = [name for name in column if STAGES[name].suite in SUITES["default"]]
            parsed.required.extend(usual or column)
            parsed.if_tested.extend(column)
        elif need in names:
            parsed.required.append(need)
        else:
            otherwise = f"Use a stage, or one of {', '.join(groups)}."
            remedy = did_you_mean(need, [*groups, *names], otherwise)
            raise BadInput(f"--need: unknown need '{need}'", remedy)
    if any(STAGES[name].role.trains for name in parsed.required):
        parsed.if_tested.extend(name for name in names if STAGES[name].role.underlies_training)
    return parsed


TRAINING = parse_needs(["training"])


def framework_for(needed: Sequence[str]) -> Framework:
    for framework in _OTHER_FRAMEWORKS:
        if any(stage.name in needed for stage in framework.stages):
            return framework
    return _DEFAULT_FRAMEWORK


def workload_stages(framework: Framework) -> list[str]:
    """Return the stage that is most like a framework's real work, after those that it builds on."""
    if framework.workload_stage is None:
        return []
    workload = STAGES[framework.workload_stage]
    return [*(name for name in workload.needs if name not in framework.basics), workload.name]


def training_stages(framework: Framework) -> list[str]:
    """Return the stages that train, from the smallest learner to the largest."""
    return [stage.name for stage in framework.stages if stage.role.trains and stage.suite]


def real_work_stages(framework: Framework) -> list[str]:
    return [*workload_stages(framework)[-1:], *training_stages(framework)]


def needs_of(framework: Framework) -> Needs:
    """Return the needs by which to judge a set of this framework when the user names none."""
    if framework == _DEFAULT_FRAMEWORK:
        return Needs([], [])
    return Needs([stage.name for stage in framework.stages if stage.suite], [])
