"""Which exact wheels stand for a set. It pins a handful, and a run of it records them all."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from wheelproof.diagnosis import workaround_named
from wheelproof.evidence.danger import stages_harmed
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.install import Installer
from wheelproof.sets.installing.origins import is_plain_pin
from wheelproof.sets.model import Package, WheelSet
from wheelproof.text import count, first_few


@dataclass(frozen=True)
class Wheels:
    """What `install` or `export` was asked for: a set or a record."""

    wheel_set: WheelSet
    run: Record | None
    session: WheelSet | None
    """The set as its file defines it. None if a record was named: that gives just its packages.

    Otherwise the set says which packages, and the run only in what version. So a record, which
    anyone can submit, cannot add a package or an index to a set.
    """

    def resolve(self, installer: Installer) -> tuple[WheelSet, list[Package]]:
        """Pin every package, and return the set with each that comes from an index named."""
        recorded = self.run.packages if self.run else []
        if recorded and self.session is None:
            return self.wheel_set, recorded
        return installer.resolve(self.wheel_set, preferred=list(filter(is_plain_pin, recorded)))

    @property
    def with_workarounds(self) -> WheelSet:
        """The set, with the variables of the catalogue's workarounds that the run needed."""
        env = self.wheel_set.env
        for stage in self.run.set_failures if self.run else []:
            if stage.cures and (workaround := workaround_named(stage.cures[0])):
                env = workaround.applied_to(env)
        return replace(self.wheel_set, env=env)

    def origin(self, packages: list[Package]) -> str:
        total = count(len(packages), "package")
        if self.run is None or not self.run.packages:
            return f"{total}, resolved today: those that the set does not pin are the newest."
        which = "its newest passing run," if self.session else "the run"
        run = f"{which} {self.run.run_id}"
        tested = {(package.name, package.version) for package in self.run.packages}
        others = [f"{p.name} {p.version}" for p in packages if (p.name, p.version) not in tested]
        if failed := [stage.name for stage in self.run.set_failures if not stage.cures]:
            run += f", which FAILED {', '.join(failed)}"
        if not others:
            return f"The exact {total} of {run}."
        named = first_few(others, 6)
        return f"{total} as in {run}, except for these, which that run did not have: {named}."


def newest_passing_run(wheel_set: WheelSet, records: Iterable[Stored]) -> Record | None:
    """Return the newest run of this definition that passed, by itself or with workarounds.

    A run is passed over if a fault or a wrong result stands against the same packages.
    """
    own = [each for each in records if is_same_definition(wheel_set, each.record.set)]
    while newest := store.newest(each for each in own if _has_passed(each.record)):
        packages = newest.record.packages
        if not stages_harmed(each for each in own if each.record.packages == packages):
            return newest.record
        own = [each for each in own if each.record.packages != packages]
    return None


def _has_passed(record: Record) -> bool:
    if not record.is_suite_run or record.existing_environment or not record.packages:
        return False
    passed = {stage.name for stage in record.stages if stage.status == "ok" or stage.cures}
    must_pass = [*record.set.framework.basics, *(stage.name for stage in record.set_failures)]
    return passed.issuperset(must_pass)
