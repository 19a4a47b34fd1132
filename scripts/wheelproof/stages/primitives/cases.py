"""A worker's part: load JAX's cases, and run each on the CPU and then on the device."""

import importlib
import itertools
import re
import warnings
from typing import Any

import jax
import numpy as np

from ..check import Check, NotOffered
from .comparing import compare
from .families import Family, family_of
from .tally import CaseEnding, Result

_HARNESSES = "jax._src.internal_test_util.test_harnesses"
_PROGRAMS_KEPT = 16


def run_cases(check: Check, family: Family) -> None:
    """Send the cases' names, and then the ending of each from `start` on."""
    warnings.simplefilter("ignore")
    with check.in_f64():
        runner = _CaseRunner(check)
        cases = sample(load_cases(family), check.params)
        check.send_details({"names": [case.fullname for case in cases]})
        for case in cases[check.params["start"] :]:
            ending, reason = runner.run(case)
            check.send_details({"ending": ending.value, "reason": reason})


def load_cases(family: Family) -> list[Any]:
    """Return them in the same order in every process. 64-bit types have to be enabled."""
    np.random.seed(0)  # The module draws some arguments as it loads.
    try:
        harnesses = importlib.import_module(_HARNESSES).all_harnesses
    except Exception as error:  # It is private to JAX, which may move it or give it new needs.
        raise NotOffered(f"JAX's cases cannot be loaded: {_describe(error)}") from error
    cases = [case for case in harnesses if family_of(case.group_name) == family]
    return sorted(cases, key=lambda case: (case.group_name, case.name))


def arguments_of(case: Any) -> list[Any]:
    with jax.default_device(jax.devices("cpu")[0]):
        return [np.asarray(each) for each in case.dyn_args_maker(np.random.RandomState(0))]


def sample(cases: list[Any], params: dict[str, Any]) -> list[Any]:
    matching = [case for case in cases if re.search(params.get("matching", ""), case.fullname)]
    groups = itertools.groupby(matching, lambda case: case.group_name)
    return [case for _, group in groups for case in list(group)[:: params.get("every", 1)]]


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


class _CaseRunner:
    def __init__(self, check: Check) -> None:
        self._check = check
        self._device = check.devices()[0]
        self._programs: dict[tuple[Any, str], Any] = {}

    def run(self, case: Any) -> Result:
        """An error of the device's goes on up, and ends a process that may no longer be sound."""
        if not case.filter("gpu"):
            return Result(CaseEnding.UNIMPLEMENTED)
        try:
            arguments, cpu = arguments_of(case), jax.devices("cpu")[0]
            on_cpu = jax.device_put(arguments, cpu)
            cpu_results = jax.device_get(self._compile(case, on_cpu, cpu)(*on_cpu))
        except Exception as error:
            return Result(CaseEnding.CPU_REFUSES, _describe(error))
        self._check.phase("running")
        on_device = jax.device_put(arguments, self._device)
        self._check.phase("compiling")
        try:
            program = self._compile(case, on_device, self._device)
        except Exception as error:
            if isinstance(error, NotImplementedError) or str(error).startswith("UNIMPLEMENTED"):
                return Result(CaseEnding.UNSUPPORTED, _describe(error))
            raise
        results = self._check.call(program, *on_device)
        try:
            return compare(
                case,
                arguments,
                jax.tree.leaves(results),
                jax.tree.leaves(cpu_results),
                may_use_tf32=self._check.may_use_tf32(),
            )
        except Exception as error:
            return Result(
                CaseEnding.UNSETTLED, f"the results cannot be compared: {_describe(error)}"
            )

    def _compile(self, case: Any, arguments: list[Any], device: Any) -> Any:
        """Half of the cases lower to the same program as a neighbour, and share its executable."""
        # A case with no arguments would otherwise run on the default device.
        placed = jax.jit(case.dyn_fun, out_shardings=jax.sharding.SingleDeviceSharding(device))
        lowered = placed.lower(*arguments)
        text = lowered.as_text()
        if "jax.const" in text:  # JAX keeps such a constant's value outside the text.
            return lowered.compile()
        if (device, text) not in self._programs:
            if len(self._programs) == _PROGRAMS_KEPT:
                del self._programs[next(iter(self._programs))]
            self._programs[device, text] = lowered.compile()
        return self._programs[device, text]
