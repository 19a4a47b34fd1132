"""What has gone wrong on a target with any set, which may go wrong with the next one too."""

from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.results import Observation
from wheelproof.evidence.summary import StageSummary
from wheelproof.sets.model import WheelSet
from wheelproof.stages import Framework, role_of
from wheelproof.text import natural


class Hazards:
    """Only results from a device count: the cause may lie in the driver or in AMD's libraries."""

    def __init__(self, pools: list[Pool], framework: Framework) -> None:
        self._stages: list[StageSummary] = []
        for pool in (pool for pool in pools if pool.wheel_set.framework is framework):
            ran = {name for row in pool.own_rows if row.place.proves for name in row.stages}
            self._stages += [stage for name, stage in pool.stages.items() if name in ran]

        training = [stage for stage in self._stages if role_of(stage.name).trains]
        self.trained = {s.name for s in training if any(result.works for result in s.history)}
        never_trained = [stage for stage in training if stage.name not in self.trained]
        self.training_failures = [failure for stage in never_trained for failure in stage.failing]
        """Each kind of training speaks only for itself: a cartpole clears no legged robot."""

    def open_for(self, pool: Pool) -> list[Observation]:
        """Return the newest harm in each stage that this set has yet to run, the gravest first."""
        ran = {name for name, stage in pool.stages.items() if stage.place.proves}
        stages = [stage for stage in self._stages if stage.name not in ran and stage.harm_stands]
        harms = [failure for stage in stages for failure in stage.failing if failure.gravity]
        harms = [harm for harm in harms if not self._is_past(harm, pool.wheel_set)]
        newest = {harm.stage.name: harm for harm in sorted(harms, key=lambda harm: harm.recency)}
        harms = sorted(newest.values(), key=lambda harm: (harm.gravity, harm.recency), reverse=True)
        if any(role_of(name).underlies_training for name in newest):
            # Training's wrong values follow from that one.
            return [h for h in harms if h.stage.faulted or not role_of(h.stage.name).trains]
        return harms

    def _is_past(self, harm: Observation, wheel_set: WheelSet) -> bool:
        """The set is newer than the harm, and a GPU has passed that stage with such a set."""
        alike = (stage for stage in self._stages if stage.name == harm.stage.name and stage.works)
        passed = (stage.history[0].stored.record.set for stage in alike)
        harmed = _version(harm.stored.record.set)
        return _version(wheel_set) > harmed and any(_version(other) > harmed for other in passed)


def _version(wheel_set: WheelSet) -> list[tuple[int, str]]:
    return natural(wheel_set.pins.get(wheel_set.framework.name) or "")
