"""What the site says under "What to install": a card for each GPU that a visitor can choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.outlook import training_outlook
from wheelproof.evidence.rows import Matrix, Row, RowKey, natural
from wheelproof.evidence.targets import target_of, target_order
from wheelproof.host.coverage import why_no_set
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Host
from wheelproof.pages.cells import stages_run
from wheelproof.pages.problems import problems_of
from wheelproof.sets.model import WheelSet


@dataclass(frozen=True)
class Card:
    """The advice for one target, with all of the target's rows."""

    advice: Recommendation
    rows: list[Row]

    @property
    def target(self) -> str:
        """The kind of device that the card is for."""
        return self.advice.target

    @property
    def names(self) -> list[str]:
        """The names under which the target is sold."""
        return hardware().cards.get(self.target, [])

    @property
    def has_run(self) -> bool:
        """Whether any row says more than that a set compiles."""
        return any(row.place.computes or row.place.has_whole_set for row in self.rows)

    @cached_property
    def outlook(self) -> str | None:
        """The warning that training has only ever failed on the target, if so."""
        return training_outlook(self.target, self.rows)

    @cached_property
    def avoided(self) -> dict[RowKey, Assessment]:
        """The rows to avoid, with the reasons."""
        return {row.key: avoided for avoided in self.advice.avoid for row in avoided.rows}

    @property
    def without_a_set(self) -> str:
        """What to do when no set is left to try."""
        sets = list(self.advice.sessions.values())
        if error := why_no_set(Host(system="Linux"), self.target, sets):
            return f"{error.problem[0].upper()}{error.problem[1:]}. {error.remedy}"
        return "No set is left to try: `wheelproof new-session` starts one."

    @staticmethod
    def explanation(avoided: Assessment) -> str:
        """Explain the first stage that fails in a row to avoid, of those that count."""
        for stage in stages_run(avoided.row):
            if avoided.row.failures(stage) and stage not in avoided.other_failures:
                return problems_of(avoided.row, stage)[0].failure.explanation
        return ""

    def recommends(self, row: Row) -> bool:
        """Say whether this is the row to install."""
        return self.advice.best is not None and self.advice.best.row.key == row.key


def cards_for(
    matrix: Matrix, advice: dict[str, Recommendation], sets: Sequence[WheelSet]
) -> dict[str, Card]:
    """Return a card for each target that has a row, a benchmark, a set or a known card name."""
    rows = matrix.by_target()
    targets = {*rows, *hardware().cards, *map(target_of, sets)}
    targets.update(target_of(stored.record.set) for _, stored in matrix.measurements)
    cards = {}
    for target in sorted(targets, key=target_order):
        found = advice.get(target) or recommend(target, [], sets)
        cards[target] = Card(found, rows.get(target, []))
    return cards


def card_names() -> list[tuple[str, str]]:
    """Return each name under which a GPU is sold, with its target, in the order of the names."""
    pairs = [(name, target) for target, names in hardware().cards.items() for name in names]
    return sorted(pairs, key=lambda pair: natural(pair[0].lower()))
