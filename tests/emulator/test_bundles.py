"""Code objects for other targets, and the offload bundles in which a plugin has its own kernels."""

import struct

import numpy as np
import pytest
import zstandard

from emulator.harness.assembler import KERNEL, assemble
from wheelproof.emulator.messages import messages_in

pytestmark = pytest.mark.wheels

NO_BINARY_FOR_GPU = 209
MARKS = {"gfx1100": 1, "gfx11-generic": 2, "gfx1151": 3}
"""What each target's kernel writes."""


def code_object(target):
    code = f"""s_load_b64 s[4:5], s[0:1]; v_mov_b32 v1, 0; v_mov_b32 v2, {MARKS[target]}
        global_store_b32 v1, v2, s[4:5]"""
    return assemble(code, target=target)


def bundle(*targets):
    files = {b"host-x86_64-unknown-linux-gnu-": b""}
    files |= {f"hipv4-amdgcn-amd-amdhsa--{it}".encode(): code_object(it) for it in targets}
    head, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(files)), b""
    for name, file in files.items():
        head += struct.pack("<QQQ", 4096 + len(body), len(file), len(name)) + name
        body += file
    return head.ljust(4096, b"\0") + body


def compressed(file, version):
    data = zstandard.compress(file)
    head = struct.Struct("<4sHHIIQ" if version == 2 else "<4sHHQQQ")
    return head.pack(b"CCOB", version, 1, head.size + len(data), len(file), 0) + data


FILES = {
    "generic": (lambda: code_object("gfx11-generic"), "gfx11-generic"),
    "bundle": (lambda: bundle(*MARKS), "gfx1151"),
    "generic in a bundle": (lambda: bundle("gfx1100", "gfx11-generic"), "gfx11-generic"),
    "CCOB 2": (lambda: compressed(bundle(*MARKS), 2), "gfx1151"),
    "CCOB 3": (lambda: compressed(bundle("gfx1151", "gfx11-generic"), 3), "gfx1151"),
}


@pytest.mark.parametrize(("make", "chosen"), FILES.values(), ids=FILES)
def test_the_best_code_for_the_target_runs(device, make, chosen):
    out = device.allocate(4)
    device.launch(device.load(make()), out)
    assert device.download(out, 1) == MARKS[chosen]


@pytest.mark.parametrize("make", [code_object, bundle])
def test_code_for_another_gpu_is_refused(device, make):
    module = np.zeros(1, np.uint64)
    assert device.status_of("hipModuleLoadData", module, make("gfx1100")) == NO_BINARY_FOR_GPU
    assert device.status_of("hipGetLastError") == NO_BINARY_FOR_GPU


def launch_built_in(device, file, out):
    """Register a kernel as a plugin does, and return what HIP says to its launch."""
    wrapper = device.upload(struct.pack("<IIQ", 0x48495046, 1, device.upload(file)))
    binary = device.result_of("__hipRegisterFatBinary", wrapper)
    name = symbol = device.upload(KERNEL.encode() + b"\0")
    device.result_of("__hipRegisterFunction", binary, symbol, name, name)
    one = (1 | 1 << 32, 1)  # A dim3 is passed in two registers.
    return device.status_of("hipLaunchKernel", symbol, *one, *one, device.arguments([out]), 0, 0)


def test_a_built_in_kernel_runs(device):
    out = device.allocate(4)
    assert launch_built_in(device, compressed(bundle(*MARKS), 3), out) == 0
    assert device.download(out, 1) == MARKS["gfx1151"]


def test_a_plugin_with_no_kernels_for_the_target_gets_an_error_and_is_reported(device):
    status = launch_built_in(device, compressed(bundle("gfx1100"), 3), device.allocate(4))
    assert status == device.status_of("hipGetLastError") == NO_BINARY_FOR_GPU
    assert messages_in(device.log()).no_kernels_for == "gfx1151"
