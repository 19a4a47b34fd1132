"""The part of `link` that asks whether a plugin has built-in kernels for the GPU.

It runs here and not in the stage, since the venv under test cannot unpack zstd. It only reads
files, so it serves every back end.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.diagnosis import CauseId, Setting, finding
from wheelproof.platforms import PLATFORMS, target_under
from wheelproof.running.subject import Subject
from wheelproof.verdict import Verdict


def missing_kernels(subject: Subject) -> Verdict | None:
    """Return a failure if one of the plugin's wheels surely has no kernels for the GPU.

    Each wheel is built for a list of GPUs of its own. Within one, a library or a source file may
    be meant for a few GPUs alone, so one kernel for this GPU clears the wheel.
    """
    wheel_set, venv = subject.wheel_set, subject.venv
    rules = PLATFORMS[wheel_set.platform].link.get(wheel_set.framework.name)
    gpu = target_under(subject.env, wheel_set.runs_as or wheel_set.target)
    if not (rules and rules.has_kernels and gpu):
        return None
    imported: dict[str, Path] = {}  # Of two packages with one name, Python finds the first.
    libraries = venv.glob(*rules.binaries)
    for library in libraries:
        imported.setdefault(library.parent.name, library.parent)
    for package, folder in imported.items():
        if others := _only_other_targets(gpu, [it for it in libraries if it.parent == folder]):
            found = replace(
                finding(CauseId.NO_KERNELS),
                details={"target": [gpu]},
                setting=Setting(venv.packages, wheel_set.target),
            )
            error = f"the plugin has no built-in kernels for {gpu}"
            return Verdict("fail", found, f"{error}: {package} has them only for {others}")
    return None


def _only_other_targets(gpu: str, libraries: Sequence[Path]) -> str:
    """List what the libraries have kernels for, unless any may be for this GPU."""
    from wheelproof.compiling import bundles  # Its imports would slow the start of every command.

    targets = set()
    try:
        for library in libraries:
            for target in bundles.targets_of(library):
                if bundles.may_run(gpu, target):
                    return ""
                targets.add(target)
    except bundles.Unreadable:
        return ""
    return ", ".join(sorted(targets, key=lambda target: (len(target), target)))
