import platform
import zlib

import numpy as np
import pytest

from emulator.harness.assembler import TARGET, handlers_in
from emulator.harness.device import Device, stand_in_for_all
from wheelproof.emulator import TARGETS


def pytest_configure(config):
    config.addinivalue_line("markers", "executes(*handlers): the test checks what these do")
    config.addinivalue_line("markers", f"on(target): the test's device is this, and not {TARGET}")


@pytest.fixture(scope="session", autouse=True)
def _supported_machine():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the emulator runs on Linux x86-64")


@pytest.fixture(scope="session")
def _shared_devices(_supported_machine, tmp_path_factory):
    library = stand_in_for_all(tmp_path_factory.mktemp("stand-in"))
    devices = {target: Device(library, target) for target in TARGETS}
    yield devices
    for device in devices.values():
        device.close()


@pytest.fixture
def device(_shared_devices, request):
    """The emulator. It also holds a test to its `executes` marks, which test_table.py counts."""
    on = request.node.get_closest_marker("on")
    device = _shared_devices[on.args[0] if on else TARGET]
    device.loaded.clear()
    yield device
    if claimed := {name for mark in request.node.iter_markers("executes") for name in mark.args}:
        assert claimed <= set().union(*map(handlers_in, device.loaded))


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
