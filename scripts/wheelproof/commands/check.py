"""jaxcheck: test an environment that already exists, installing nothing into it."""

import argparse

from wheelproof.commands import _options
from wheelproof.commands._conclusion import conclude
from wheelproof.display.jaxcheck_files import ProgressWithFiles
from wheelproof.running import pipeline
from wheelproof.running.existing import ExistingVenv
from wheelproof.running.request import Request
from wheelproof.sets.venv import chosen_python
from wheelproof.terminal import Terminal
from wheelproof.text import one_line


def run(args: argparse.Namespace) -> int:
    """Test the environment, and write a record and jaxcheck's own files."""
    out = Terminal(stderr=args.json)
    label = one_line(args.label, 200) if args.label else None
    source = ExistingVenv.inspect(chosen_python(args.python), args.platform, label, args.image)
    wheel_set = source.subject.wheel_set
    request = Request(
        source=source,
        jobs=_options.jobs_from(args, wheel_set.framework),
        results=args.out,
        options=_options.options_from(args),
        resume=args.resume,
    )
    out.say(f"Checking {source.subject.venv.python} on {wheel_set.platform}", "bold")
    observer = ProgressWithFiles(out, args.out, args.label, sweep=args.sweep)
    return conclude(pipeline.run(request, observer), args, out)
