"""Judge the evidence about one set against the stages that a user needs. See docs/evidence.md."""

from functools import cached_property

from wheelproof.diagnosis import CauseId
from wheelproof.evidence.needs import Needs, training_stages, workload_stages
from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.rows import Row
from wheelproof.evidence.summary import StageSummary, Standing, unsafe_workarounds
from wheelproof.stages import EXTRAS, LOAD, role_of


class Assessment:
    """A set's standing, which is that of the worst stage that counts."""

    def __init__(self, pool: Pool, needs: Needs) -> None:
        self.pool, self.needs = pool, needs
        self.name = pool.wheel_set.name  # Its records may have an earlier one.
        self.session = pool.wheel_set if pool.has_session else None
        self.framework = pool.wheel_set.framework
        self.stages = pool.stages

    @cached_property
    def counted(self) -> dict[str, Standing]:
        """The stages that count for these needs, with their standings, the worst first."""
        standings = {}
        for name in self._stages_that_count():
            standings[name] = (
                self.stages[name].standing if name in self.stages else Standing.UNTESTED
            )
        return dict(sorted(standings.items(), key=lambda pair: -pair[1]))

    @cached_property
    def standing(self) -> Standing:
        vouched_for = self._stages_vouched_for()
        deciding = [name for name in self.counted if name in self.stages or name not in vouched_for]
        return max((self.counted[name] for name in deciding), default=Standing.WORKS)

    @property
    def works(self) -> bool:
        return self.standing < Standing.UNTESTED

    @property
    def worst_stage(self) -> StageSummary | None:
        broken = (name for name, standing in self.counted.items() if standing == Standing.BROKEN)
        return next((self.stages[name] for name in broken), None)

    @property
    def row(self) -> Row | None:
        """The row that shows the standing best."""
        if stage := self.worst_stage:
            return self.pool.row_of(stage.failures[0])
        return self.pool.rows[0] if self.pool.rows else None

    @property
    def uncounted_failures(self) -> list[StageSummary]:
        others = (stage for name, stage in self.stages.items() if name not in self.counted)
        return [stage for stage in others if stage.failed_runs]

    @property
    def exceptions(self) -> list[str]:
        broken = (each.name for each in self.uncounted_failures if each.standing == Standing.BROKEN)
        return [name for name in broken if role_of(name).group != LOAD]

    @property
    def relevant(self) -> list[StageSummary]:
        """The tested stages that count; with no need, also the other ordinary ones that failed."""
        stages = [self.stages[name] for name in self.counted if name in self.stages]
        for stage in [] if self.needs.required else self.uncounted_failures:
            role = role_of(stage.name)
            if role.group != LOAD and not role.trains:
                stages.append(stage)
        return stages

    @property
    def workarounds(self) -> list[str]:
        names = []
        for stage in (stage for stage in self.relevant if stage.cures):
            unsafe = unsafe_workarounds(self.stages, stage)
            names += [cure for cure in stage.cures if cure not in unsafe]
        return list(dict.fromkeys(names))

    def _works(self, stage: str) -> bool:
        return stage in self.stages and self.stages[stage].works

    def _stages_that_count(self) -> list[str]:
        framework, (required, if_tested) = self.framework, self.needs
        wanted = [*required, *(name for name in if_tested if name in self.stages)]
        is_for_real_work = not wanted or any(role_of(name).trains for name in wanted)
        if is_for_real_work:
            wanted += [name for name in workload_stages(framework) if name in self.stages]
        counted = []
        for name, stage in self.stages.items():
            role = role_of(name)
            if stage.lacks_kernels:
                counted.append(name)
            elif role.proves == "link" and self._device_overrules(stage):
                continue
            elif role.group == LOAD or (is_for_real_work and self._fails_unproven(stage)):
                counted.append(name)
        return [*counted, *framework.basics, *wanted]

    def _fails_unproven(self, stage: StageSummary) -> bool:
        """Say whether an ordinary stage fails where the set is not known to compute at all."""
        own = [each for each in stage.failed_runs if each not in self.pool.borrowed]
        role = role_of(stage.name)
        if not own or role.trains or role.group == EXTRAS:
            return False
        opening = self.framework.opening_stage
        if any(each.place.has_whole_set for each in own):
            return not self._works(opening)
        return opening not in self.pool.working

    def _device_overrules(self, link: StageSummary) -> bool:
        """A device that works overrules a check of its libraries, if those were the set's own."""
        took_a_system_rocm = any(each.stage.cause == CauseId.SYSTEM_ROCM for each in link.failures)
        return self._works(self.framework.opening_stage) and not took_a_system_rocm

    def _stages_vouched_for(self) -> list[str]:
        """Return the stages that need no result of their own, because larger work has passed.

        People report that they train, and not that a matrix product is right.
        """
        framework = self.framework
        workload, training = workload_stages(framework), training_stages(framework)
        if training and self._works(training[-1]):
            return [*framework.basics, *workload, *training]
        large = [s.name for s in framework.stages if s.suite == "full" and s.group != EXTRAS]
        return framework.basics if any(map(self._works, [*workload[-1:], *large])) else []
