"""Tell which of the machine's GPUs a run will open, by names on which all its jobs agree.

An index will not do: a scheduler or a container shows each job its own GPU as number 0. These names
identify the machine, so they never go into a record.
"""

from collections.abc import Mapping

from wheelproof.host.gpu_choice import users_selection
from wheelproof.host.gpus import Identity, amd_identities, nvidia_identities
from wheelproof.platforms import Platform

_NVIDIA_SMI_SECONDS = 10


def gpus_opened(platform: Platform, env: Mapping[str, str]) -> list[str]:
    """Name the GPUs that the runtime sees with these variables. Empty if that cannot be told."""
    if any(name.startswith("JAX_") and name.endswith("_VISIBLE_DEVICES") for name in env):
        env = {}  # JAX selects too, in a way of its own. So count all GPUs as opened.
    visible = []
    is_order_known = True
    if platform.runs_on("amd"):
        visible = amd_identities()
    elif platform.runs_on("nvidia"):
        visible = nvidia_identities(_NVIDIA_SMI_SECONDS)
        # nvidia-smi goes by the bus, but CUDA puts the fastest card first unless told otherwise.
        are_alike = len({gpu.model for gpu in visible}) == 1
        is_order_known = are_alike or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    for value in users_selection(platform, env).values():
        visible = _selected(visible, value, is_order_known=is_order_known)
    return [gpu.name for gpu in visible]


def _selected(gpus: list[Identity], value: str, *, is_order_known: bool) -> list[Identity]:
    """Return the GPUs that a list of indexes and UUIDs names, or none if any word is unclear."""
    selected = []
    for word in value.replace(",", " ").split():
        if not word.isdecimal():
            matches = [gpu for gpu in gpus if gpu.uuid.lower().startswith(word.lower())]
        elif is_order_known:
            matches = gpus[int(word) : int(word) + 1]
        else:
            matches = []
        if len(matches) != 1:
            return []
        selected += matches
    return selected
