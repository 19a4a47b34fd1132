"""The count of launches, which shows that a long run is getting on."""

import contextlib

import pytest

from emulator.harness.assembler import assemble
from emulator.harness.device import Device
from wheelproof.emulator import messages

pytestmark = pytest.mark.wheels


@contextlib.contextmanager
def launcher_reporting_to(folder, library):
    with contextlib.closing(Device(library)) as process:
        process.result_of("report_to", bytes(folder), 0)
        kernel = process.load(assemble("s_nop 0"))
        yield lambda: process.launch(kernel, 0)


def test_every_process_adds_to_one_count_which_each_attempt_starts_again(device, tmp_path):
    folder = tmp_path / "messages"
    messages.create_folder(folder)
    with (
        launcher_reporting_to(folder, device.library) as first,
        launcher_reporting_to(folder, device.library) as second,
    ):
        for launch in (first, second, first):
            launch()
        assert messages.launches_so_far(folder) == 3
        assert messages.take_messages(folder) == "\nwheelproof emulator: ran: kernels\n"
        second()
        assert messages.launches_so_far(folder) == 1
        assert messages.take_messages(folder) == ""
