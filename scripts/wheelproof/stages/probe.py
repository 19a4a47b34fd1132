"""Does the device answer again after a fault?"""

from .check import Check
from .libs import jax, np
from .reference import whole
from .registry import LOAD, Role, stage

_LEAST_BYTES = 64 << 20
_MOST_BYTES = 1 << 30
_FLOATS_A_PAGE = 1024


@stage(Role(LOAD, published=False), suite=None, needs=())
def probe(check: Check) -> None:
    """A small program runs, and so does one on a large allocation.

    A GPU that a fault has wedged is reported to pass small programs, and abort on large ones.
    """
    values = whole(8)
    check.equal("x + 1", check.run(lambda x: x + 1, values), values + 1)

    # A small share of the device's memory, since other programs may hold the rest.
    limit = (check.devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    size = min(max(limit // 16, _LEAST_BYTES), _MOST_BYTES)
    large = jax.device_put(np.tile(values, size // values.nbytes))
    check.equal("the end of a large array", check.run(lambda x: x[-8:] + 1, large), values + 1)
    pages = check.fetch(large)[::_FLOATS_A_PAGE]
    check.equal("each page of a large array", pages, np.full(len(pages), values[0]))
