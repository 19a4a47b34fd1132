"""From `run`'s flags to the request that tests one set."""

import argparse

from wheelproof.backends import Backend
from wheelproof.cli.commands import _options
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.model import Host
from wheelproof.platforms import CPU
from wheelproof.running.jobs import job_for
from wheelproof.running.request import Request, VenvSource
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.sources.prebuilt import PrebuiltVenv
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LINK
from wheelproof.text import one_line
from wheelproof.workspace import Workspace, expand_home

_MAX_LABEL = 60


def request_for(wheel_set: WheelSet, args: argparse.Namespace, workspace: Workspace) -> Request:
    """Return the request that tests this set as the flags say."""
    if args.no_gpu and _options.names_stages(args):
        remedy = "Drop --stages, --suite, --script and --command."
        raise BadInput("--no-gpu runs only the link stage", remedy)
    backend, framework = _options.backend_from(args), wheel_set.framework
    return Request(
        source=_source(wheel_set, backend, args),
        backend=backend,
        jobs=[job_for(LINK)] if args.no_gpu else _options.jobs_from(args, framework, backend),
        results=workspace.results,
        options=_options.options_from(args),
        resume=args.resume,
        machine_label=_machine_label(args.label),
    )


def target_to_test(host: Host, backend: Backend, out: Terminal) -> str:
    """Return the target whose sets to choose from, and say so unless it is this machine's GPU."""
    own = own_target(host)
    target = backend.default_target(own)
    if target is None:
        out.say("No GPU was found, so this tests on the CPU. `wheelproof doctor` says more.")
        if host.wsl:
            out.say("WSL hides which GPU it has: name a set to test that.")
    elif target != own:
        out.say(f"This tests {target} {backend.where}. Name a set to test another GPU.")
    return target or CPU.default_target


def _source(wheel_set: WheelSet, backend: Backend, args: argparse.Namespace) -> VenvSource:
    changes = _options.changes_from(args)
    if args.venv is None:
        return FreshVenv(wheel_set, changes)
    if not backend.uses_device:
        problem = f"{backend.flag} builds a venv of its own, with stand-ins for the GPU's libraries"
        raise BadInput(problem, f"Drop --venv or {backend.flag}.")
    return PrebuiltVenv.open(expand_home(args.venv).absolute(), wheel_set, changes)


def _machine_label(given: str | None) -> str | None:
    if given is None:
        return None
    label = one_line(given)
    if not 0 < len(label) <= _MAX_LABEL:
        problem = f"--label: a machine's name must have 1 to {_MAX_LABEL} characters"
        raise BadInput(problem, "Give a short name, such as node07.")
    return label
