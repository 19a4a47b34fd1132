"""The program that the guard starts for a stage: import early, wait for the turn, run, report.

Its one argument is an `Order` as JSON, and each `Turn` is a line of JSON on standard input.
Phases, the result and any stack dump go to the guard's side channel.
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
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wheelproof.stages.protocol import Order, Report, Turn

_PACKAGE = "wheelproof_stages"
_ERROR_LENGTH = 4000


def load_stages() -> Any:
    """Import this folder alone. Its parent on sys.path could leak the checker's own packages."""
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(_PACKAGE, folder / "__init__.py")
    assert spec
    assert spec.loader
    sys.modules[_PACKAGE] = module = importlib.util.module_from_spec(spec)
    # PYTHONDONTWRITEBYTECODE is for the venv. Without bytecode, each stage compiles all of these.
    as_given, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    spec.loader.exec_module(module)
    sys.dont_write_bytecode = as_given
    return module


def _import_early(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # This also speeds the exit.
    gc.enable()


def _new_check(stages: Any, order: "Order", phase: Callable[[str], None]) -> Any:
    arguments: tuple[Any, ...] = (order.platform, order.target, {}, phase)
    if order.compile_for:
        compiling = importlib.import_module(f"{_PACKAGE}.compiling")
        target = stages.protocol.CompileTarget(*order.compile_for)
        return compiling.CompilingCheck(target, *arguments)
    return stages.check.Check(*arguments)


def _report_of(stages: Any, error: Exception, details: dict[str, Any]) -> "Report":
    report: type[Report] = stages.protocol.Report
    if isinstance(error, stages.check.StageFailure):
        return report(False, details, str(error)[:_ERROR_LENGTH], error.cause, error.named)
    if isinstance(error, stages.check.NotOffered):
        return report(False, details, str(error), is_not_offered=True)
    return report(False, details, f"{type(error).__name__}: {error}"[:_ERROR_LENGTH])


def main(argument: str) -> int:
    gc.disable()  # Imports make many objects and no garbage, so collecting only slows them.
    stages = load_stages()
    protocol = stages.protocol
    order: Order = protocol.Order(**json.loads(argument))
    channel = int(os.environ.pop(protocol.EVENTS_VARIABLE))
    os.set_inheritable(channel, False)
    pid = os.getpid()

    def send(**event: Any) -> None:
        if os.getpid() == pid:  # A fork does not speak for the stage.
            os.write(channel, json.dumps(event).encode() + b"\n")

    def dump_stack_in(seconds: float) -> None:
        # A timer in C needs neither the GIL nor a signal, which a hung process may both withhold.
        if os.getpid() == pid:
            faulthandler.dump_traceback_later(max(seconds, 0.001), file=channel)

    def wait_for_turn() -> "Turn":
        faulthandler.cancel_dump_traceback_later()
        line = sys.stdin.readline()
        if not line:
            sys.exit(0)
        turn: Turn = protocol.Turn(**json.loads(line))
        dump_stack_in(turn.deadline - time.time())
        return turn

    faulthandler.enable(channel)
    faulthandler.register(protocol.STACK_SIGNAL, channel)
    dump_stack_in(order.timeout)
    send(phase="importing")
    check = _new_check(stages, order, lambda phase: send(phase=phase))
    check.send_details = lambda details: send(details=details)
    check.send_hang = lambda what, stack: send(hang=what, stack=stack)
    try:
        _import_early([*order.imports, *stages.STAGES[order.stage].imports])
        turn = wait_for_turn()
        exec(order.prelude, {})
        while True:
            stage = stages.STAGES[turn.stage]
            check.deadline = turn.deadline
            check.run_stage(stage.function, turn.params)
            result = dataclasses.asdict(protocol.Report(True, check.details))
            if not stage.shares_process:
                break
            send(result=result)
            turn = wait_for_turn()
            send(phase="checking")  # Until it compiles, a stage works in NumPy.
    except Exception as error:
        traceback.print_exc()
        send(result=dataclasses.asdict(_report_of(stages, error, check.details)))
        return 1
    send(result=result, phase="exiting")
    dump_stack_in(min(turn.deadline - time.time(), order.exit_timeout))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
