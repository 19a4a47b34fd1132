"""Group the GPUs about which there is the same to say."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wheelproof.host.model import Gpu
from wheelproof.host.obstacles import held_gpu_memory

_MOST_SPANS_IN_A_TITLE = 3


@dataclass
class Group:
    """GPUs that differ at most in their free memory, and are all full or all not."""

    gpus: list[Gpu] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Their places in the machine's list of GPUs."""

    @property
    def spans(self) -> list[str]:
        """The numbers, with each run of them written as "0-7"."""
        runs: list[list[int]] = []
        for number in self.numbers:
            if runs and runs[-1][-1] == number - 1:
                runs[-1].append(number)
            else:
                runs.append([number])
        return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]

    @property
    def is_scattered(self) -> bool:
        """Whether the numbers are too many to repeat on each line."""
        return len(self.spans) > _MOST_SPANS_IN_A_TITLE

    @property
    def title(self) -> str:
        """A short name, such as "GPU 1" or "GPUs 0-2, 4-7"."""
        if len(self.numbers) == 1:
            return f"GPU {self.numbers[0]}"
        if self.is_scattered:
            return f"GPU {self.numbers[0]} and {len(self.numbers) - 1} more"
        return f"GPUs {', '.join(self.spans)}"


def is_full(gpu: Gpu) -> bool:
    """Say whether other programs leave too little of a GPU's memory for any run."""
    held = held_gpu_memory(gpu)
    return held is not None and held.explains == "everything"


def grouped(gpus: Sequence[Gpu]) -> list[Group]:
    """Return the groups, in the order of their first GPUs."""
    groups: dict[tuple[Gpu, bool], Group] = {}
    for number, gpu in enumerate(gpus):
        group = groups.setdefault((replace(gpu, memory_free=None), is_full(gpu)), Group())
        group.gpus.append(gpu)
        group.numbers.append(number)
    return list(groups.values())
