"""Warn of what is known to be bad about this machine or a set, before a task opens the GPU."""

from collections.abc import Iterable

from wheelproof.cli.loading import all_records
from wheelproof.cli.terminal import Terminal
from wheelproof.host.hardware import SYSTEM_ROCM, known_bad
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.host.system_rocm import shortfall_for
from wheelproof.pages.cautions import known_danger
from wheelproof.records.store import Stored
from wheelproof.running.request import Request
from wheelproof.sets.model import WheelSet

DANGER_REMEDY = "That takes other programs with it. Save your work, or press Ctrl-C now."


def warn_of_risks(request: Request, wheel_set: WheelSet, out: Terminal) -> None:
    if request.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    if danger := danger_in(request, wheel_set, all_records()):
        out.warn(f"this set {danger}", DANGER_REMEDY)


def warn_of_faults(wheel_set: WheelSet, records: Iterable[Stored], out: Terminal) -> None:
    if danger := known_danger(wheel_set, records):
        out.warn(f"this set {danger}", DANGER_REMEDY)


def warn_of_host(
    host: Host, target: str | None, out: Terminal, *, uses_system_rocm: bool = False
) -> None:
    """Warn once of each known-bad fact. A bad /opt/rocm matters only to wheels that use it."""
    rules = []
    for gpu in host.gpus:
        if gpu.target == target:
            rules += known_bad(host, gpu)
    for rule in dict.fromkeys(rules):
        if uses_system_rocm or rule.fact != SYSTEM_ROCM:
            out.warn(rule.problem, rule.fix)


def warn_of_host_and_rocm(host: Host, wheel_set: WheelSet, out: Terminal) -> None:
    """Warn of an unfit system ROCm too, for a command that goes on where a run would refuse."""
    warn_of_host(host, wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    if shortfall := shortfall_for(host, wheel_set):
        out.warn(f"the ROCm {host.system_rocm} in /opt/rocm {shortfall.lack}", shortfall.cure)


def danger_in(
    request: Request, wheel_set: WheelSet, records: Iterable[Stored], *, only_if_asked: bool = False
) -> str | None:
    """Say what harm this request is known to risk, in words that follow the set's name."""
    if not request.uses_device:
        return None
    asked = [job.name for job in request.jobs]
    return known_danger(wheel_set, records, asked, only_if_asked=only_if_asked)
