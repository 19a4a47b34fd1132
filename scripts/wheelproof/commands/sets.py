"""List the sets that fit this machine, with what is known of each."""

import argparse

from wheelproof.commands._evidence import gather
from wheelproof.errors import WheelproofError
from wheelproof.host.fitness import own_target
from wheelproof.host.probe import probe_host
from wheelproof.report.advice import Standing, assess
from wheelproof.report.cells import provenance, stages_in
from wheelproof.report.rows import Row, natural, recency, target_of, target_order
from wheelproof.sets import nightly
from wheelproof.sets.install import Installer, InstallFailed
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import count
from wheelproof.workspace import Workspace

_SYSTEMS = {"apple": "aarch64-apple-darwin"}
_LINUX = "x86_64-manylinux_2_39"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these sets")
    parser.add_argument("--all", action="store_true", help="the sets for every machine")
    parser.add_argument(
        "--target", type=str.lower, help="the sets for this target: gfx1151, cuda, apple, cpu, ..."
    )
    parser.add_argument(
        "--resolve",
        action="store_true",
        help="check, installing nothing, that each resolves for its own system",
    )


def run(args: argparse.Namespace) -> int:
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    evidence = gather(workspace)
    chosen = [find_set(workspace, name) for name in args.names] or _fitting(evidence.sets, args)
    entries = [
        {
            "name": s.name,
            "target": target_of(s),
            "python": s.python,
            "description": s.description,
            "known": _known(s, evidence.matrix.rows),
        }
        for s in chosen
    ]
    statuses = [0]
    if args.resolve:
        for wheel_set, entry in zip(chosen, entries, strict=True):
            status, entry["resolution"] = _resolve(wheel_set)
            statuses.append(status)
            out.say(f"{wheel_set.name}: {entry['resolution']}", "fail" if status else "ok")
    elif not args.json:
        out.table(["Set", "Known"], ([entry["name"], entry["known"]] for entry in entries))
        if not args.names and len(chosen) < len(evidence.sets):
            out.say(f"\n--all adds the {len(evidence.sets) - len(chosen)} sets for other machines.")
    if args.json:
        print_json({"sets": entries})
    return max(statuses)


def _fitting(sets: list[WheelSet], args: argparse.Namespace) -> list[WheelSet]:
    if args.target:
        targets = {args.target}
    else:
        host = probe_host()
        targets = {"cpu", own_target(host), *(gpu.target for gpu in host.gpus)}
    fitting = [s for s in sets if args.all or target_of(s) in targets]
    return sorted(fitting, key=lambda s: (target_order(target_of(s)), natural(s.name)))


def _known(wheel_set: WheelSet, rows: list[Row]) -> str:
    own = [row for row in rows if row.name == wheel_set.name]
    if not own:
        return "untested"
    kinds = ("link-only", "reported", "run")
    row = max(
        own, key=lambda r: (kinds.index(r.record.kind), not r.record.variant, recency(r.newest))
    )
    found = assess(row, stages_in("ONNX") if wheel_set.runtime == "onnxruntime" else [])
    words = {Standing.WORKS: "works", Standing.UNTESTED: "no failure so far"}.get(found.standing)
    rest = f", except {', '.join(found.other_failures)}" if words and found.other_failures else ""
    return f"{words or '; '.join(found.reasons[:2])}{rest} ({provenance(row)})"


def _resolve(wheel_set: WheelSet) -> tuple[int, str]:
    system = _SYSTEMS.get(target_of(wheel_set), _LINUX)
    installer = Installer(["--python-version", wheel_set.python, "--python-platform", system])
    try:
        _, packages = installer.resolve(
            nightly.newest(wheel_set)[1] if wheel_set.nightly else wheel_set
        )
    except InstallFailed as failure:
        return 1, f"does not resolve: {failure}"
    except WheelproofError as error:
        return error.exit_status, f"cannot judge: {error.problem}. {error.remedy}"
    return 0, f"resolves to {count(len(packages), 'package')} for {system}"
