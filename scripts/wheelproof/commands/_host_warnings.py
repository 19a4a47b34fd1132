"""Say what is known to be bad about this machine, before a command opens its GPU."""

from wheelproof.host.hardware import SYSTEM_ROCM, KnownBad, known_bad
from wheelproof.host.model import Host
from wheelproof.terminal import Terminal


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
