"""What all the calls that go to the helper process share: memory, graphs, and how they stop."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from emulator.harness.assembler import TARGET
from emulator.harness.device import Stopped
from wheelproof.emulator import environment
from wheelproof.emulator.cache import cached_file

pytestmark = pytest.mark.wheels

TWO = np.float32([2])


def scale(device, count, address, step=1):
    device.rocblas_sscal(device.create("rocblas_create_handle"), count, TWO, address, step)


def stop_of(function, *arguments):
    with pytest.raises(Stopped) as stop:
        function(*arguments)
    said = stop.value.messages
    return said.fault, said.not_emulated, said.failure


def test_a_call_says_once_that_it_ran_on_the_host_and_a_query_never(device):
    for _ in range(2):
        scale(device, 1, device.upload(TWO))
        device.hipsolverCpotrf_bufferSize(0, 0, 0, 0, 0, np.int32([0]))
    assert device.log().count("ran on the host: rocblas_sscal\n") == 1
    assert "bufferSize" not in device.log()


def test_a_captured_call_keeps_its_scalars_and_reads_its_arrays_when_it_runs(device):
    stream, graph = device.create("hipStreamCreateWithFlags", 0), np.zeros(1, np.uint64)
    handle, alpha, x = device.create("rocblas_create_handle"), *map(device.upload, (TWO, TWO))
    device.rocblas_set_stream(handle, stream)
    device.hipStreamBeginCapture(stream, 0)
    device.rocblas_sscal(handle, 1, alpha, x, 1)
    device.hipStreamEndCapture(stream, graph)
    device.rocblas_destroy_handle(handle)
    device.hipFree(alpha)
    assert device.download(x, 1, np.float32) == 2
    device.hipMemcpyHtoD(x, np.float32([5]), 4)
    executable = device.create("hipGraphInstantiate", int(graph[0]), 0, 0, 0)
    for expected in (10, 20):
        device.hipGraphLaunch(executable, stream)
        assert device.download(x, 1, np.float32) == expected


def test_a_write_beyond_an_allocation_is_a_fault(device):
    scale(device, 64, device.allocate(256))
    fault, *others = stop_of(scale, device, 65, device.allocate(256))
    assert "not all allocated" in fault
    assert others == [None, None]


@pytest.mark.parametrize("name", ["rocblas_strsm_batched", "rocblas_ctrsm_batched"])
def test_a_read_of_freed_memory_through_a_list_of_pointers_is_a_fault(device, name):
    good, freed, b = (device.upload(TWO) for _ in range(3))
    device.hipFree(freed)
    lists = [device.upload(np.uint64(it)) for it in ([good, freed], [b, b])]
    way = [device.create("rocblas_create_handle"), 141, 121, 111, 131, 1, 1, np.complex64([2])]
    fault, _, _ = stop_of(device.call, name, *way, lists[0], 1, lists[1], 1, 2)
    assert f"{freed:#x}" in fault


@pytest.mark.parametrize(
    ("letter", "triangle", "step", "words"),
    [
        ("C", 123, 2, "hipsolverCpotrf with Triangle 123"),
        ("C", 121, 1, "hipsolverCpotrf with a leading dimension of 1 for 2 rows"),
        ("S", 123, 2, "a triangular solve or Cholesky with the option 123"),
    ],
)
def test_an_argument_that_is_not_emulated_is_named(device, letter, triangle, step, words):
    handle, memory = device.create("hipsolverCreate"), device.allocate(64)
    arguments = [handle, triangle, 2, memory, step, 0, 0, memory]
    assert stop_of(device.call, f"hipsolver{letter}potrf", *arguments) == (None, words, None)


def test_an_exception_in_the_helper_is_the_emulators_failure(device):
    never_made = device.create("hipfftCreate")
    *others, failure = stop_of(device.hipfftExecC2C, never_made, 0, 0, 1)
    assert failure.startswith("its hipfftExecC2C raised ")
    assert others == [None, None]


def test_so_is_its_death(device):
    scale(device, 1, device.upload(TWO))
    children = psutil.Process(device.status_of("getpid")).children()
    (helper,) = (child for child in children if "libraries.server" in child.cmdline())
    helper.kill()
    said = stop_of(scale, device, 1, device.upload(TWO))
    assert said == (None, None, "its helper for library calls has ended")


THREADS_AND_A_FORK = """
import ctypes, os, sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_double, c_void_p

library, handle = ctypes.CDLL(sys.argv[1]), c_void_p()
library.rocblas_create_handle(byref(handle))

def double_often(start):
    x = c_double(start)
    for _ in range(100):
        library.rocblas_dscal(handle, 1, byref(c_double(2)), byref(x), 1)
    return x.value / 2**100

double_often(1)
with ThreadPoolExecutor(4) as pool:
    results = pool.map(double_often, range(4))
    if os.fork() == 0:
        os._exit(int(double_often(7)))
    print(*results, os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_threads_and_a_forked_child_can_call_at_once(device):
    command = [sys.executable, "-IS", "-c", THREADS_AND_A_FORK, device.library]
    env = os.environ | environment.device_variables(TARGET, print)
    # The helpers hold its output open, so this also waits for them to end.
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout == "0.0 1.0 2.0 3.0 7\n", done.stderr


def test_two_runs_can_fetch_the_packages_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr("wheelproof.emulator.cache.cache_folder", lambda name: tmp_path)

    def make(folder, name="first"):
        (folder / "packages" / name).mkdir(parents=True)

    def make_slowly(folder):
        cached_file("pins", "packages", make)
        make(folder, "second")

    assert [it.name for it in cached_file("pins", "packages", make_slowly).iterdir()] == ["first"]
