"""The program that the guard starts for a stage: import early, wait for the turn, run, report.

Its one argument is an `Order` as JSON. The turn comes as a line on standard input that holds the
deadline. Phases, the result and any stack dump go to the guard's side channel.
"""

import dataclasses
import faulthandler
import gc
import importlib
import importlib.util
import json
import os
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wheelproof.stages.protocol import Order, Report

_PACKAGE = "wheelproof_stages"
_ERROR_LENGTH = 4000


def _load_stages() -> Any:
    """Import this folder alone. Its parent on sys.path could leak the checker's own packages."""
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(_PACKAGE, folder / "__init__.py")
    assert spec
    assert spec.loader
    sys.modules[_PACKAGE] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_early(modules: list[str]) -> None:
    # Imports make many objects and no garbage, so collecting only slows them, and the exit.
    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()


def main(argument: str) -> int:
    """Carry out one order, and return the exit status."""
    stages = _load_stages()
    protocol = stages.protocol
    order: Order = protocol.Order(**json.loads(argument))
    channel = int(os.environ.pop("WHEELPROOF_EVENTS_FD"))
    os.set_inheritable(channel, False)
    pid = os.getpid()

    def send(**event: Any) -> None:
        if os.getpid() == pid:  # A fork of the user's script does not speak for the stage.
            os.write(channel, json.dumps(event).encode() + b"\n")

    def dump_stack_in(seconds: float) -> None:
        # A timer in C needs neither the GIL nor a signal, which a hung process may both withhold.
        if os.getpid() == pid:
            faulthandler.dump_traceback_later(max(seconds, 0.001), file=channel)

    faulthandler.enable(channel)
    dump_stack_in(order.timeout)
    send(phase="importing")
    stage = stages.STAGES[order.stage]
    arguments = (order.platform, order.target, order.params, lambda phase: send(phase=phase))
    if order.compile_for:
        compiling = importlib.import_module(f"{_PACKAGE}.compiling")
        check = compiling.CompilingCheck(protocol.CompileTarget(*order.compile_for), *arguments)
    else:
        check = stages.check.Check(*arguments)
    try:
        _import_early([*order.imports, *stage.imports])
        faulthandler.cancel_dump_traceback_later()
        deadline = float(sys.stdin.readline())
        dump_stack_in(deadline - time.time())
        exec(order.prelude, {})
        if order.compile_for:
            check.take_through(stage.function)
        else:
            stage.function(check)
    except Exception as error:
        traceback.print_exc()
        report: Report
        if isinstance(error, stages.check.StageFailure):
            text = str(error)[:_ERROR_LENGTH]
            report = protocol.Report(False, check.details, text, error.cause, error.named)
        else:
            text = f"{type(error).__name__}: {error}"[:_ERROR_LENGTH]
            report = protocol.Report(False, check.details, text)
        send(result=dataclasses.asdict(report))
        return 1
    send(result=dataclasses.asdict(protocol.Report(True, check.details)), phase="exiting")
    dump_stack_in(min(deadline - time.time(), order.exit_timeout))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
