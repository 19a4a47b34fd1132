"""Say what is known to be bad about this machine or a set, before a task opens the GPU."""

from collections.abc import Sequence

from wheelproof.cli.commands._evidence import all_records, danger_in, warn_of_danger
from wheelproof.cli.terminal import Terminal
from wheelproof.host.coverage import why_no_set
from wheelproof.host.hardware import SYSTEM_ROCM, KnownBad, known_bad
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.host.system_rocm import shortfall_for
from wheelproof.running.request import Request
from wheelproof.sets.model import WheelSet
from wheelproof.workspace import Workspace


def warn_of_risks(request: Request, wheel_set: WheelSet, out: Terminal) -> None:
    """Warn of this machine's known problems, and of the harm that the set is known to do."""
    if request.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    if danger := danger_in(request, wheel_set, all_records(Workspace.find())):
        warn_of_danger(f"this set {danger}", out)


def warn_of_host(
    host: Host, target: str | None, out: Terminal, *, uses_system_rocm: bool = False
) -> None:
    """Warn once of each known-bad fact of this machine's GPUs of `target`, with its fix.

    A bad ROCm in /opt/rocm matters only to wheels that use it, which `uses_system_rocm` says.
    """
    rules: list[KnownBad] = []
    for gpu in host.gpus:
        if gpu.target == target:
            rules += known_bad(host, gpu)
    for rule in dict.fromkeys(rules):
        if uses_system_rocm or rule.fact != SYSTEM_ROCM:
            out.problem(rule.problem, rule.fix, "warning")


def warn_of_host_and_rocm(host: Host, wheel_set: WheelSet, out: Terminal) -> None:
    """Warn of an unfit system ROCm too, for a command that goes on where a run would refuse."""
    warn_of_host(host, wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    if found := shortfall_for(host, wheel_set):
        problem = f"the ROCm {host.system_rocm} in /opt/rocm {found.lack}"
        out.problem(problem, found.cure, "warning")


def warn_of_no_set(host: Host, target: str | None, sets: Sequence[WheelSet], out: Terminal) -> bool:
    """Warn if none of `sets` can run JAX on this AMD target, with the way on. Say whether so."""
    error = why_no_set(host, target, sets)
    if error:
        out.problem(error.problem, error.remedy, "warning")
    return error is not None
