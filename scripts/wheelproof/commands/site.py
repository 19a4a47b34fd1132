"""Write the matrix as one self-contained web page."""

import argparse

from wheelproof.commands._evidence import gather
from wheelproof.files import write_atomically
from wheelproof.report.site import page
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace, shown


def run(args: argparse.Namespace) -> int:
    """Write index.html, and say where it is."""
    workspace = Workspace.find()
    evidence = gather(workspace, strict=True)
    path = (args.out or workspace.root / "site") / "index.html"
    write_atomically(path, page(evidence.matrix, evidence.advice()))
    if args.json:
        print_json({"path": path})
    else:
        Terminal().say(f"Wrote {shown(path)}. Open it in a browser.")
    return 0
