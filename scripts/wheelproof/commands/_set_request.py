"""From `run`'s flags to the request that tests one set."""

import argparse

from wheelproof.commands import _options
from wheelproof.errors import BadInput
from wheelproof.running.plan import job_for
from wheelproof.running.request import Request
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LINK
from wheelproof.workspace import Workspace


def request_for(wheel_set: WheelSet, args: argparse.Namespace, workspace: Workspace) -> Request:
    """Return the request that tests this set as the flags say."""
    if args.no_gpu and _options.names_stages(args):
        remedy = "Drop --stages, --suite, --script and --command."
        raise BadInput("--no-gpu runs only the link stage", remedy)
    return Request(
        source=_options.source_type(args.compile_only)(wheel_set, _options.changes_from(args)),
        jobs=[job_for(LINK)] if args.no_gpu else _options.jobs_from(args, wheel_set.framework),
        results=workspace.results,
        options=_options.options_from(args),
        resume=args.resume,
    )
