"""What a plugin's files and version show, with no process, and so under every back end."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.diagnosis import CauseId, Setting, finding
from wheelproof.platforms import PLATFORMS, target_under
from wheelproof.records.attempts import Verdict
from wheelproof.running.request import Subject
from wheelproof.sets.rocm import release_of


def missing_kernels(subject: Subject) -> Verdict | None:
    """Return a failure if one of the plugin's wheels surely has no kernels for the GPU.

    Each wheel is built for a list of GPUs of its own. Within one, a library or a source file may
    be meant for a few GPUs alone, so one kernel for this GPU clears the wheel. This counts as
    part of `link`, but cannot run in that stage, since the venv under test cannot unpack zstd.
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
            setting = Setting(venv.packages, wheel_set.target)
            found = replace(finding(CauseId.NO_KERNELS), details={"target": [gpu]}, setting=setting)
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


def warning_of_a_mix(packages: Mapping[str, str]) -> str | None:
    """Warn of a plugin of another release than jaxlib. That is no failure: some mixes train."""
    plugin = {n: v for n, v in packages.items() if re.fullmatch(r"jax-\w+-(plugin|pjrt)", n)}
    if not plugin or "jaxlib" not in packages:
        return None
    releases = {release_of(version)[:3] for version in (packages["jaxlib"], *plugin.values())}
    builds = {version.partition("+")[2] for version in plugin.values()} - {""}
    if len(releases) == 1 and len(builds) <= 1:
        return None
    versions = {name: packages[name] for name in ("jax", "jaxlib") if name in packages} | plugin
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return f"these are not of one release: {listed}"
