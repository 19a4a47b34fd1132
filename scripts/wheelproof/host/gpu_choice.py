"""Which of this machine's GPUs a set will run on, or why none will do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wheelproof.errors import CannotJudge
from wheelproof.host.model import Gpu, Host
from wheelproof.host.obstacles import held_gpu_memory, is_full
from wheelproof.host.sysfs import system_path
from wheelproof.platforms import PLATFORMS, Platform, platform_for_vendor
from wheelproof.sets.model import WheelSet


@dataclass(frozen=True)
class Choice:
    """The GPU to use, which is None on the CPU."""

    gpu: Gpu | None = None
    env: dict[str, str] = field(default_factory=dict)
    """Variables that make the runtime use that GPU."""
    is_assumed: bool = False
    """The machine passes a GPU through without showing it, so it may not be there at all."""


def require_gpu(host: Host, wheel_set: WheelSet, env: Mapping[str, str]) -> Choice:
    platform = PLATFORMS[wheel_set.platform]
    try:
        return usable_gpu(host, platform, wheel_set.target, env)
    except CannotJudge as error:
        if platform.system in (None, host.system):
            error.remedy += " --no-gpu checks that the set installs and links."
        raise


def usable_gpu(
    host: Host, platform: Platform, target: str | None, env: Mapping[str, str]
) -> Choice:
    choice = choose_gpu(host, platform, target, env)
    require_free_memory(choice.gpu)
    return choice


def require_free_memory(gpu: Gpu | None) -> None:
    held = held_gpu_memory(gpu)
    if held and is_full(gpu):
        raise held.error()


def choose_gpu(
    host: Host, platform: Platform, target: str | None, env: Mapping[str, str]
) -> Choice:
    """Raises CannotJudge unless a GPU is there, is the target and may be opened."""
    if platform.vendor is None:
        return Choice()
    present = [gpu for gpu in host.gpus if platform.runs_on(gpu.vendor)]
    if not present and host.wsl and platform.hidden_under_wsl:
        # Each stage checks the target itself.
        unseen = Gpu(vendor=platform.vendor.lower(), name="a GPU under WSL", target=target)
        return Choice(unseen, is_assumed=True)
    if not present:
        raise no_gpu_error(host, platform)
    fitting = [gpu for gpu in present if _fits(gpu, target)]
    if not fitting:
        problem = f"this set is for {target}, and this machine has {_listed(present)}"
        raise CannotJudge(problem, "`wheelproof sets` lists the sets that fit it.")
    if not any(gpu.accessible for gpu in fitting):
        raise no_permission_error(platform)
    usable = [gpu for gpu in present if gpu.accessible]
    if selection := users_selection(platform, env):
        return _follow_selection(selection, usable, fitting)
    numbers = [number for number, gpu in enumerate(usable) if gpu in fitting]
    if len(numbers) == len(usable) or not platform.selectors:
        return Choice(usable[numbers[0]])
    return Choice(usable[numbers[0]], {platform.selectors[0][0]: ",".join(map(str, numbers))})


def has_device(host: Host, platform: Platform, target: str | None) -> bool:
    gpus = [gpu for gpu in host.gpus if platform.runs_on(gpu.vendor) and _fits(gpu, target)]
    return platform.vendor is None or bool(gpus)


def users_selection(platform: Platform, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables by which the user chose GPUs, in the order in which they apply."""
    selection = {}
    for alternatives in platform.selectors:
        for name in alternatives:
            if name in env:
                selection[name] = env[name]
                break
    return selection


def no_permission_error(platform: Platform) -> CannotJudge:
    return CannotJudge(f"this user may not open {platform.device_files}", platform.access_fix)


def no_gpu_error(host: Host, platform: Platform) -> CannotJudge:
    problem = f"no {platform.vendor} GPU was found on this machine"
    if platform.driver_file and system_path(platform.driver_file).exists() and not host.gpus:
        remedy = f"The driver is loaded, but shows this user no GPU. {platform.access_fix}"
        return CannotJudge(problem, remedy)
    remedy = "Use a machine with a GPU whose driver is loaded"
    if host.container and platform.container_flags:
        remedy += f", and start this container with `{platform.container_flags}`"
    return CannotJudge(problem, f"{remedy}.")


def own_target(host: Host) -> str | None:
    """Return what the sets for this machine's most capable GPU are listed under."""
    if not host.gpus:
        return None
    gpu = max(host.gpus, key=lambda gpu: (gpu.accessible, gpu.vram_total or gpu.memory_total or 0))
    return gpu.target or platform_for_vendor(gpu.vendor).default_target


def _fits(gpu: Gpu, target: str | None) -> bool:
    return target is None or gpu.target in (None, target)


def _follow_selection(selection: dict[str, str], usable: list[Gpu], fitting: list[Gpu]) -> Choice:
    visible = usable
    for value in selection.values():
        words = value.replace(",", " ").split()
        if any(word.startswith(("GPU-", "MIG-")) for word in words):
            visible = fitting  # We cannot map a UUID, so the stages check the target.
        else:
            numbers = [int(word) for word in words if word.isdecimal()]
            visible = [visible[number] for number in numbers if number < len(visible)]
    if not visible or visible[0] not in fitting:
        settings = " ".join(f"{name}={value}" for name, value in selection.items())
        problem = f"{settings} hides the {_listed(fitting)}, or puts another GPU first"
        raise CannotJudge(problem, "Unset it, and wheelproof picks the right GPU.")
    return Choice(visible[0])


def _listed(gpus: list[Gpu]) -> str:
    return " and ".join(dict.fromkeys(gpu.target or gpu.name for gpu in gpus))
