"""Measure environment steps a second, on the set's device and on one CPU device."""

import argparse
from itertools import chain

from wheelproof.cli import flags
from wheelproof.cli.conclusion import conclude
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.risks import warn_of_risks
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.pages.throughput import rate_of, workload_of
from wheelproof.running import pipeline
from wheelproof.running.request import Options, Request
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.throughput import bench_jobs
from wheelproof.sets.validation import find_set
from wheelproof.stages.ppo import MINIBATCHES
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    wheel_set = find_set(workspace, args.name)
    if "playground" not in wheel_set.pins:
        raise BadInput(f"{wheel_set.name} does not hold playground", "Benchmark a set that does.")
    words = args.envs or [[1024, 4096, 8192]]  # Each word is a list, as it may hold commas.
    sizes = list(dict.fromkeys(chain.from_iterable(words)))
    ppo_cpus = args.cpu_devices or (1 if args.ppo else None)
    if ppo_cpus and sizes[0] % (MINIBATCHES * ppo_cpus):
        problem = f"PPO cannot share {sizes[0]} environments out evenly"
        raise BadInput(problem, f"Start --envs with a multiple of {MINIBATCHES * ppo_cpus}.")
    request = Request(
        source=FreshVenv(wheel_set, flags.changes_from(args)),
        jobs=bench_jobs(wheel_set.platform, args.env, sizes, args.steps, ppo_cpus),
        results=workspace.results,
        options=Options(timeout=args.timeout, pause=args.pause),
        tries_workarounds=False,
        is_benchmark=True,
    )
    warn_of_risks(request, wheel_set, out)
    result = pipeline.run(request, Progress(out))
    rows = []
    for figure in result.stored.record.throughput:
        compiling = "" if figure.compile_seconds is None else f"{figure.compile_seconds:.0f} s"
        rows.append([workload_of(figure), figure.on, rate_of(figure), compiling])
    out.say()
    out.table(["Work", "On", "Steps a second", "Compile"], rows)
    return conclude(result, args, out)
