"""Which stage runs a group of JAX's cases. A group is named after its primitive, as a rule."""

import re
from typing import Literal

Family = Literal["elementwise", "indexing", "scatter", "reductions", "linalg"]

_GROUPS: dict[Family, str] = {
    "indexing": "gather|(dynamic_(update_)?)?slice|pad|reshape|rev|squeeze|transpose|concatenate"
    "|broadcast_in_dim|select_n|iota.*|device_put|stop_gradient",
    "scatter": "scatter.*",
    "reductions": "reduce(?!_precision).*|cum.*|arg(min|max)|select_and_.*|sort|(approx_)?top_k",
    "linalg": "dot_general|conv_general_dilated|fft|cholesky|qr|svd|eigh?|lu|schur|.*_solve",
}


def family_of(group: str) -> Family:
    """Any other group counts as elementwise, so that one which JAX adds is run as well."""
    for family, pattern in _GROUPS.items():
        if re.fullmatch(pattern, group):
            return family
    return "elementwise"
