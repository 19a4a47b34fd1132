"""Benchmarks as the pages show them: by run, with the machine and what qualifies the figures."""

from collections.abc import Sequence

from wheelproof.evidence.matrix import Measurement
from wheelproof.evidence.results import recency
from wheelproof.evidence.rows import device_of
from wheelproof.pages.words import listed
from wheelproof.records.model import Throughput
from wheelproof.records.store import Stored
from wheelproof.stages.bench import BENCH
from wheelproof.text import count, one_line


class Benchmark:
    """The figures of one record. They come from one machine, so they can be compared."""

    def __init__(self, stored: Stored) -> None:
        self.stored, self.record = stored, stored.record
        self.figures: list[Throughput] = []

    @property
    def machine(self) -> str:
        record = self.record
        cores = count(record.host.cores, "core") if record.host.cores else None
        gpu = record.gpu.name if record.gpu else None
        cpu = record.host.cpu or "an unnamed CPU"
        return one_line(listed(record.machine_label, cpu, cores, gpu), 160)

    @property
    def caveats(self) -> list[str]:
        record, notes = self.record, []
        if record.variant:
            notes.append(f"The set was changed: {one_line(record.variant, 200)}.")
        for name in BENCH.conditions:
            values = {str(stage.details[name]) for stage in record.stages if name in stage.details}
            if values:
                notes.append(f"With {one_line(' and '.join(sorted(values)), 60)} {name}.")
        if record.source and record.source.note:
            notes.append(one_line(record.source.note))
        return notes

    def device(self, figure: Throughput) -> str:
        return device_of(self.record) if figure.on == "GPU" else figure.on

    def share(self, figure: Throughput) -> float:
        highest = max(each.median or 0 for each in self.figures)
        return (figure.median or 0) / highest if highest else 0


def benchmarks(measurements: Sequence[Measurement], most: int) -> list[Benchmark]:
    """Group the `most` newest measurements by their record."""
    positions = sorted(range(len(measurements)), key=lambda at: recency(measurements[at].stored))
    by_record: dict[str, Benchmark] = {}
    for position in sorted(positions[-most:]):
        figure, stored = measurements[position]
        by_record.setdefault(stored.link, Benchmark(stored)).figures.append(figure)
    return list(by_record.values())


def rate_of(figure: Throughput) -> str:
    if figure.median is None:
        return figure.cause or "no result"
    if figure.low is None or figure.high is None:
        return f"{figure.median:,.0f}"
    return f"{figure.median:,.0f} ({figure.low:,.0f} to {figure.high:,.0f})"


def workload_of(figure: Throughput) -> str:
    workload = f"{figure.env} {figure.workload.replace('ppo', 'PPO')}"
    return listed(workload, f"{figure.environments:,} environments" if figure.environments else "")
