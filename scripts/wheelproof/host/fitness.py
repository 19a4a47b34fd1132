"""Can this machine judge a set, and with which GPU?"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wheelproof.diagnosis import finding
from wheelproof.errors import CannotJudge
from wheelproof.host.model import Gpu, Host, gibibytes
from wheelproof.host.sysfs import system_path

VENDORS = {"rocm": "amd", "cuda": "nvidia", "metal": "apple", "mps": "apple"}
_BRANDS = {"amd": "AMD", "nvidia": "NVIDIA", "apple": "Apple"}
# The later ones choose among what the earlier ones leave.
_SELECTORS: dict[str, list[tuple[str, ...]]] = {
    "amd": [("ROCR_VISIBLE_DEVICES",), ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")],
    "nvidia": [("CUDA_VISIBLE_DEVICES",)],
}
_LEAST_FREE = 512 << 20


@dataclass(frozen=True)
class Choice:
    gpu: Gpu | None = None
    env: dict[str, str] = field(default_factory=dict)
    """Variables that make the runtime use that GPU."""


def choose_gpu(host: Host, platform: str, target: str | None, env: Mapping[str, str]) -> Choice:
    """Raise CannotJudge unless the GPU is there, is the target, may be opened and has memory."""
    if platform == "cpu":
        return Choice()
    vendor = VENDORS[platform]
    present = [gpu for gpu in host.gpus if gpu.vendor == vendor]
    if vendor == "amd" and host.wsl and not present:
        # WSL shows no topology, so each stage checks the target itself.
        return Choice(Gpu(vendor="amd", name="a GPU under WSL", target=target))
    if not present:
        raise no_gpu(host, vendor)
    fitting = [gpu for gpu in present if target is None or gpu.target in (None, target)]
    if not fitting:
        raise CannotJudge(
            f"this set is for {target}, and this machine has {_listed(present)}",
            "`wheelproof sets` lists the sets that fit it.",
        )
    if not any(gpu.accessible for gpu in fitting):
        raise no_permission(vendor)
    choice = _select([gpu for gpu in present if gpu.accessible], fitting, env)
    refuse_if_memory_is_held(choice.gpu, _LEAST_FREE)
    return choice


def _listed(gpus: list[Gpu]) -> str:
    return " and ".join(dict.fromkeys(gpu.target or gpu.name for gpu in gpus))


def _select(usable: list[Gpu], fitting: list[Gpu], env: Mapping[str, str]) -> Choice:
    visible, settings = usable, []
    for names in _SELECTORS.get(usable[0].vendor, []):
        if name := next((name for name in names if name in env), None):
            settings.append(f"{name}={env[name]}")
            words = env[name].replace(",", " ").split()
            if any(word.startswith(("GPU-", "MIG-")) for word in words):
                visible = fitting  # We cannot map a UUID, so the stages check the target.
            else:
                visible = [
                    visible[int(w)] for w in words if w.isdecimal() and int(w) < len(visible)
                ]
    if settings and not (visible and visible[0] in fitting):
        raise CannotJudge(
            f"{' '.join(settings)} hides the {_listed(fitting)}, or puts another GPU first",
            "Unset it, and wheelproof picks the right GPU.",
        )
    numbers = [number for number, gpu in enumerate(visible) if gpu in fitting]
    if settings or len(numbers) == len(visible):
        return Choice(visible[0])
    return Choice(visible[numbers[0]], {"ROCR_VISIBLE_DEVICES": ",".join(map(str, numbers))})


def refuse_if_memory_is_held(gpu: Gpu | None, least_free: float = float("inf")) -> None:
    """Raise CannotJudge if other programs hold most of the GPU, and less than this is free."""
    if gpu is None or gpu.memory_total is None or gpu.memory_free is None:
        return
    if gpu.memory_free < min(least_free, gpu.memory_total / 2):
        raise CannotJudge(
            f"other programs hold the GPU's memory: {gibibytes(gpu.memory_free)} of "
            f"{gibibytes(gpu.memory_total)} is free",
            "Stop them, or unload the model that they keep, and run again.",
        )


def no_permission(vendor: str) -> CannotJudge:
    if vendor == "amd":
        problem = "this user may not open /dev/kfd or the GPU's node in /dev/dri"
        return CannotJudge(problem, finding("kfd-permission").fix)
    return CannotJudge("this user may not open /dev/nvidiactl", "Join the group that owns it.")


def no_gpu(host: Host, vendor: str) -> CannotJudge:
    remedy = f"Use a machine with a GPU whose driver is loaded{_container_hint(host, vendor)}."
    if vendor == "amd" and system_path("sys/class/kfd").exists() and not host.gpus:
        remedy = (
            f"The driver is loaded, but shows this user no GPU. {finding('kfd-permission').fix}"
        )
    return CannotJudge(f"no {_BRANDS[vendor]} GPU was found on this machine", remedy)


def _container_hint(host: Host, vendor: str) -> str:
    flags = {"amd": "--device /dev/kfd --device /dev/dri", "nvidia": "--gpus all"}.get(vendor)
    return f", and start this container with `{flags}`" if host.container and flags else ""


def own_target(host: Host) -> str | None:
    """The target or platform of this machine's most capable GPU."""
    if not host.gpus:
        return None
    gpu = max(host.gpus, key=lambda gpu: (gpu.accessible, gpu.vram_total or gpu.memory_total or 0))
    return gpu.target or {"nvidia": "cuda", "apple": "apple"}[gpu.vendor]
