"""Where a result was obtained: what it is worth, and what to call it.

Readers of records ask `Record.place`, and never compare `Record.kind`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from wheelproof.stages import STAGES, role_of

PassTone = Literal["ok", "emulated", "compiled"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Place:
    name: str
    flag: str | None
    """The flag of `wheelproof run` that asks for it."""

    proves: bool
    """Stages ran on the set's own device. Only such a pass can recommend the set, lift the warning
    about training, or overrule a failure from another place."""
    computes: bool
    """Stages computed values, which were checked."""
    has_whole_set: bool
    """All of the set was installed. If not, `packages` cannot rebuild it, `compiled_for` names the
    target, only failures count for or against the set, and it speaks for all sets of its plugin."""
    can_pass: Callable[[str], bool]
    """Whether the stage of this name can pass there."""
    failures: tuple[str, ...]
    """The statuses by which a set can fail there. Any other is a limit of the place itself."""

    tone: PassTone
    """Chooses the colour and the symbol of a pass."""
    result: str
    """The site's filter for a row in which all passed. People link to it."""
    result_title: str
    qualifier: str
    """Follows each verdict that could otherwise be taken for a GPU's."""
    where: str
    """Follows a set's name, as in "on {device}"."""
    whereabouts: str
    """Follows "works" or "passes"."""
    note: str | None
    """The small print under a row's name."""
    caveat: str | None
    """The summary's warning. It may name the `{device}`, and how far the set `{loads}`."""
    found_by: str | None
    """How a bug report says that its failure was found. It may name the `{device}`."""
    ok: str
    fail: str
    fault: str
    """What the status `fault` stands for."""
    installed: str
    """In place of `ok` for the stage `install`."""
    ran: str
    passes: str
    passed: str
    passed_title: str
    """Heads a list of the stages that passed."""

    def judges(self, stage: str, status: str) -> bool:
        """Say whether a result from there is evidence. A reader also meets invalid records."""
        return self.can_pass(stage) if status == "ok" else status in self.failures

    def qualified(self, words: str) -> str:
        return f"{words} {self.qualifier}" if self.qualifier else words


_ANY_FAILURE = ("fail", "timeout", "incomplete", "fault")

GPU = Place(
    name="gpu",
    flag=None,
    proves=True,
    computes=True,
    has_whole_set=True,
    can_pass=lambda stage: True,
    failures=_ANY_FAILURE,
    tone="ok",
    result="ok",
    result_title="Passed on a GPU",
    qualifier="",
    where="on {device}",
    whereabouts="on a GPU",
    note=None,
    caveat=None,
    found_by=None,
    ok="ok",
    fail="fail",
    fault="a GPU fault",
    installed="ok",
    ran="ran",
    passes="passes",
    passed="passed",
    passed_title="Passed",
)
CPU = replace(GPU, name="cpu", result="cpu", result_title="Passed on a CPU", whereabouts="on a CPU")
EMULATED = Place(
    name="emulated",
    flag="--emulate",
    proves=False,
    computes=True,
    has_whole_set=False,
    can_pass=lambda stage: role_of(stage).proves != "link",
    failures=("fail", "fault"),
    tone="emulated",
    result="emulated",
    result_title="Passed in emulation",
    qualifier="in emulation",
    where="in emulation of {device}",
    whereabouts="in emulation",
    note="in emulation, no GPU",
    caveat="This ran in emulation of {device}, with no GPU. It tests the code that the plugin "
    "compiles, and not the driver, ROCm or speed, so it cannot show that the set works.",
    found_by="This was found in emulation of {device}, with no GPU: the machine code that the "
    "plugin compiled was interpreted on the CPU. No ROCm was installed.",
    ok="ok in emulation",
    fail="fail in emulation",
    fault="a bad address",
    installed="plugin installed",
    ran="ran in emulation",
    passes="passes",
    passed="passed in emulation",
    passed_title="Passed in emulation",
)
LINKED = replace(
    GPU,
    name="linked",
    flag="--no-gpu",
    proves=False,
    computes=False,
    # The user's own program, which is never published, may pass without opening a device.
    can_pass=lambda stage: role_of(stage).proves != "device" or not role_of(stage).published,
    result="loads",
    result_title="Installs or links, not run",
    whereabouts="with no GPU",
    note="link only, no GPU",
    caveat="No GPU was used, so this says only whether the set {loads}.",
)
COMPILED = Place(
    name="compiled",
    flag="--compile-only",
    proves=False,
    computes=False,
    has_whole_set=False,
    can_pass=lambda stage: stage not in STAGES or STAGES[stage].can_compile,
    failures=_ANY_FAILURE,
    tone="compiled",
    result="compiled",
    result_title="Compiles, not run",
    qualifier="",
    where="compiled for {device}",
    whereabouts="with no GPU",
    note="compiled only, no GPU",
    caveat="Nothing ran: this only compiled for {device}, with no GPU, so it cannot show that the "
    "set works.",
    found_by="This was found by compiling for {device} with no GPU. Nothing ran, and only the "
    "packages that compiling needs were installed.",
    ok="compiles",
    fail="does not compile",
    fault="a GPU fault",
    installed="compiler installed",
    ran="was compiled",
    passes="compiles",
    passed="compiled",
    passed_title="Compiled, not run",
)
PLACES = (GPU, CPU, EMULATED, LINKED, COMPILED)
"""Those that show the most come first."""
