"""Measure environment steps a second, on the set's device and on one CPU device."""

import argparse

from wheelproof.cli.commands import _options
from wheelproof.cli.commands._conclusion import conclude
from wheelproof.cli.commands._warnings import warn_of_risks
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.pages.throughput import rate_of, workload_of
from wheelproof.records.model import Throughput
from wheelproof.running import pipeline
from wheelproof.running.request import Options, Request
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.throughput import bench_jobs
from wheelproof.sets.validation import find_set
from wheelproof.stages.ppo import MINIBATCHES
from wheelproof.workspace import Workspace

_USUAL_SIZES = [1024, 4096, 8192]


def run(args: argparse.Namespace) -> int:
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    wheel_set = find_set(workspace, args.name)
    if "playground" not in wheel_set.pins:
        raise BadInput(f"{wheel_set.name} does not hold playground", "Benchmark a set that does.")
    sizes = _sizes(args.envs)
    ppo_cpus = args.cpu_devices or (1 if args.ppo else None)
    if ppo_cpus and sizes[0] % (MINIBATCHES * ppo_cpus):
        problem = f"PPO cannot share {sizes[0]} environments out evenly"
        raise BadInput(problem, f"Start --envs with a multiple of {MINIBATCHES * ppo_cpus}.")
    request = Request(
        source=FreshVenv(wheel_set, _options.changes_from(args)),
        jobs=bench_jobs(wheel_set.platform, args.env, sizes, args.steps, ppo_cpus),
        results=workspace.results,
        options=Options(timeout=args.timeout, pause=args.pause),
        tries_workarounds=False,
        is_benchmark=True,
    )
    warn_of_risks(request, wheel_set, out)
    result = pipeline.run(request, Progress(out))
    out.say()
    rows = map(_table_row, result.stored.record.throughput)
    out.table(["Work", "On", "Steps a second", "Compile"], rows)
    return conclude(result, args, out)


def _sizes(given: list[list[int]] | None) -> list[int]:
    """Return the sizes once each. Every word after --envs is a list, as it may hold commas."""
    if not given:
        return _USUAL_SIZES
    return list(dict.fromkeys(size for word in given for size in word))


def _table_row(figure: Throughput) -> list[str]:
    compiling = "" if figure.compile_seconds is None else f"{figure.compile_seconds:.0f} s"
    return [workload_of(figure), figure.on, rate_of(figure), compiling]
