"""Measure environment steps a second, on the set's device and on one CPU device."""

import argparse

from wheelproof.commands import _options
from wheelproof.commands.run import warn_of_faults
from wheelproof.errors import BadInput
from wheelproof.records import store
from wheelproof.report.words import rate_of, workload_of
from wheelproof.running.plan import Options
from wheelproof.running.progress import Progress
from wheelproof.running.session import Session, run_session
from wheelproof.running.throughput import bench_jobs, figures
from wheelproof.sets.model import package_name
from wheelproof.sets.validation import find_set
from wheelproof.stages.ppo import MINIBATCHES
from wheelproof.workspace import Workspace

_MOST = 10**9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the set")
    parser.add_argument(
        "--envs",
        type=_sizes,
        nargs="+",
        action="extend",
        metavar="N",
        help="how many environments (default: 1024 4096 8192)",
    )
    parser.add_argument(
        "--steps",
        type=_options.number(int, 1, _MOST),
        default=100,
        help="timed steps for each size (default: 100)",
    )
    parser.add_argument(
        "--env",
        default="Op3Joystick",
        metavar="NAME",
        help="a Playground environment (default: %(default)s)",
    )
    parser.add_argument(
        "--ppo", action="store_true", help="also measure Brax's PPO, at the first size"
    )
    parser.add_argument(
        "--cpu-devices",
        type=_options.number(int, 1, 1024),
        metavar="N",
        help="run PPO's CPU side on N devices (default: 1); implies --ppo",
    )
    _options.add_limits(parser, timeout=3600)
    _options.add_variant_options(parser, env_flag="--set-env")
    parser.set_defaults(sweep=False)


def _sizes(text: str) -> list[float]:
    return [_options.number(int, 1, _MOST)(part) for part in text.split(",")]


def run(args: argparse.Namespace) -> int:
    workspace, progress = Workspace.find(), Progress(stderr=args.json)
    wheel_set, variant = _options.variant_from(args, find_set(workspace, args.name))
    if "playground" not in (package_name(text) for text, _ in wheel_set.requirements):
        raise BadInput(f"{wheel_set.name} does not hold playground", "Benchmark a set that does.")
    sizes = list(
        dict.fromkeys(size for given in args.envs or [[1024, 4096, 8192]] for size in given)
    )
    ppo_cpus = args.cpu_devices or int(args.ppo)
    if ppo_cpus and sizes[0] % (MINIBATCHES * ppo_cpus):
        problem = f"PPO cannot share {sizes[0]} environments out evenly"
        raise BadInput(problem, f"Start --envs with a multiple of {MINIBATCHES * ppo_cpus}.")
    jobs = bench_jobs(wheel_set.platform, args.env, sizes, args.steps, ppo_cpus)
    options = Options(args.timeout, pause=args.pause, workarounds=False, measuring=True)
    warn_of_faults(workspace, wheel_set, progress)
    stored = run_session(Session(wheel_set, jobs, workspace.results, options, variant), progress)
    stored.record.throughput = list(figures(stored.record, jobs))
    store.write(*stored)
    progress.say()
    progress.table(
        ["Work", "On", "Steps a second", "Compile"],
        (
            [
                workload_of(f),
                f.on,
                rate_of(f),
                "" if f.compile_seconds is None else f"{f.compile_seconds:.0f} s",
            ]
            for f in stored.record.throughput
        ),
    )
    return _options.conclude(stored, args, progress)
