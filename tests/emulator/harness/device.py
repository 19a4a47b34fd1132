"""The emulator's library, loaded in a child process."""

import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from emulator.harness.assembler import KERNEL, TARGET
from wheelproof.compiling.stand_ins import HIP, Library
from wheelproof.emulator import build, environment
from wheelproof.emulator.messages import messages_in

POISON = 0x7FC0DEAD


def stand_in_for_all(folder):
    """Return one library with the emulator's functions, and those that go to its helper."""
    names = {
        name.replace("?", letter)
        for name in Path(__file__).with_name("host_functions.txt").read_text().split()
        for letter in ("sdcz" if name.startswith("roc") else "SDCZ")
    }
    library = Library(HIP, None, dict.fromkeys(names))
    environment.build_stand_ins({HIP: library}, folder, [build.library()])
    return folder / library.filename


class Stopped(Exception):
    """The child process has ended."""

    def __init__(self, log):
        super().__init__(log)
        self.messages = messages_in(log)


class Device:
    """`device.hipFree(address)` calls that function, and requires that it returns success."""

    def __init__(self, library, target=TARGET):
        self.library, self.target = library, target
        self._child = None
        self.loaded = []
        """The files that `load` was given."""

    def _start(self):
        self._open = contextlib.ExitStack()
        self._log = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        child = subprocess.Popen(
            [sys.executable, "-IS", Path(__file__).with_name("child.py"), self.library],
            env=os.environ | environment.device_variables(self.target, lambda doing: None),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._child = self._open.enter_context(child)
        self.hipInit(0)

    def close(self):
        """The next call starts another child."""
        if self._child:
            self._child.kill()
            self._child = None
            self._open.close()

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def result_of(self, name, *arguments):
        """Call a function. Bytes and arrays are passed by address, and arrays may be written to."""
        if not self._child:
            self._start()
        sent = [bytearray(it.tobytes()) if isinstance(it, np.ndarray) else it for it in arguments]
        pickle.dump((name, sent), self._child.stdin)
        self._child.stdin.flush()
        try:
            result, buffers = pickle.load(self._child.stdout)
        except EOFError:
            stopped = Stopped(self.log())
            self.close()
            raise stopped from None
        arrays = [it for it in arguments if isinstance(it, np.ndarray)]
        for array, buffer in zip(arrays, buffers, strict=True):
            array[...] = np.frombuffer(buffer, array.dtype).reshape(array.shape)
        return result

    def status_of(self, name, *arguments):
        return self.result_of(name, *arguments) % 2**32

    def call(self, name, *arguments):
        status = self.status_of(name, *arguments)
        assert status == 0, f"{name} returned {status}"

    def __getattr__(self, name):
        if not name.startswith(("hip", "miopen", "rocblas")):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def create(self, name, *arguments):
        """Call a function that returns a pointer through its first argument."""
        made = np.zeros(1, np.uint64)
        self.call(name, made, *arguments)
        return int(made[0])

    def allocate(self, size):
        return self.create("hipMalloc", size)

    def upload(self, data):
        data = data if isinstance(data, bytes) else data.tobytes()
        address = self.allocate(len(data))
        self.hipMemcpyHtoD(address, data, len(data))
        return address

    def download(self, address, shape, dtype=np.uint32):
        array = np.zeros(shape, dtype)
        self.hipMemcpyDtoH(array, address, array.nbytes)
        return array

    def load(self, file):
        """Return the kernel of a code object or a bundle."""
        self.loaded.append(file)
        module = self.create("hipModuleLoadData", file)
        return self.create("hipModuleGetFunction", module, KERNEL.encode())

    def arguments(self, values):
        """Return the address of an array with the address of each of these 64-bit values."""
        first = self.upload(np.array([*values, 0], np.uint64))
        return self.upload(first + 8 * np.arange(len(values) + 1, dtype=np.uint64))

    def launch(self, kernel, *values, groups=(1, 1, 1), threads=(32, 1, 1), lds=0, stream=0):
        arguments = self.arguments(values)
        self.hipModuleLaunchKernel(kernel, *groups, *threads, lds, stream, arguments, 0)
