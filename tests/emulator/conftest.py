import platform
import zlib

import numpy as np
import pytest

from emulator.harness.assembler import handlers_in
from emulator.harness.device import Device, stand_in_for_all


def pytest_configure(config):
    config.addinivalue_line("markers", "executes(*handlers): the test checks what these do")


@pytest.fixture(scope="session", autouse=True)
def _supported_machine():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the emulator runs on Linux x86-64")


@pytest.fixture(scope="session")
def _shared_device(_supported_machine, tmp_path_factory):
    device = Device(stand_in_for_all(tmp_path_factory.mktemp("stand-in")))
    yield device
    device.close()


@pytest.fixture
def device(_shared_device, request):
    """The emulator. It also holds a test to its `executes` marks, which test_table.py counts."""
    _shared_device.loaded.clear()
    yield _shared_device
    if claimed := {name for mark in request.node.iter_markers("executes") for name in mark.args}:
        assert claimed <= set().union(*map(handlers_in, _shared_device.loaded))


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
