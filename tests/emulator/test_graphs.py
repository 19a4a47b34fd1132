"""Graphs, which XLA's command buffers are."""

import struct

import numpy as np
import pytest

from emulator.harness.assembler import assemble

pytestmark = pytest.mark.wheels

APPEND_DIGIT = """
    s_load_b128 s[4:7], s[0:1]; v_mov_b32 v1, 0; global_load_b32 v2, v1, s[4:5]
    v_mad_u32_u24 v2, v2, 10, s6; global_store_b32 v1, v2, s[4:5]
"""
"""The digits of the number in memory then say which launches ran, and in what order."""
INVALID_VALUE = 1


class Digits:
    def __init__(self, device):
        self.device = device
        self.kernel = device.load(assemble(APPEND_DIGIT, pointers=2))
        self.number = device.upload(np.zeros(2, np.uint32))
        self.stream = device.create("hipStreamCreateWithFlags", 0)

    def read(self):
        return int(self.device.download(self.number, 1)[0])

    def request(self, digit):
        """Return a hipKernelNodeParams."""
        arguments = self.device.arguments([self.number, digit])
        return struct.pack("3IQQ3IQI", 1, 1, 1, 0, self.kernel, 1, 1, 1, arguments, 0)

    def captured(self, *digits):
        graph = np.zeros(1, np.uint64)
        self.device.hipStreamBeginCapture(self.stream, 0)
        for digit in digits:
            self.device.launch(self.kernel, self.number, digit, stream=self.stream)
        self.device.hipStreamEndCapture(self.stream, graph)
        return int(graph[0])

    def add(self, kind, graph, after, *details):
        needs = np.array(after, np.uint64)
        return self.device.create(f"hipGraphAdd{kind}", graph, needs, len(after), *details)

    def after_launch_of(self, executable):
        self.device.hipMemsetD32(self.number, 0, 1)
        self.device.hipGraphLaunch(executable, self.stream)
        return self.read()


@pytest.fixture
def digits(device):
    return Digits(device)


def instantiate(device, graph):
    return device.create("hipGraphInstantiate", graph, 0, 0, 0)


def test_captured_work_runs_only_when_it_is_launched_and_outlives_its_graph(device, digits):
    graph = digits.captured(1, 2, 3)
    executable = instantiate(device, graph)
    device.hipGraphDestroy(graph)
    assert digits.read() == 0
    assert [digits.after_launch_of(executable) for _ in range(2)] == [123, 123]
    device.hipGraphExecDestroy(executable)


def test_a_library_call_is_captured_with_the_scalars_that_it_had(device, digits):
    handle, graph = device.create("rocblas_create_handle"), np.zeros(1, np.uint64)
    alpha, matrix = (device.upload(np.float32([value])) for value in (2, 3))
    device.rocblas_set_stream(handle, digits.stream)
    device.hipStreamBeginCapture(digits.stream, 0)
    device.rocblas_sgemm(handle, 111, 111, 1, 1, 1, alpha, matrix, 1, matrix, 1, alpha, matrix, 1)
    device.hipStreamEndCapture(digits.stream, graph)
    device.hipMemset(alpha, 0, 4)
    assert device.download(matrix, 1, np.float32) == 3
    device.hipGraphLaunch(instantiate(device, int(graph[0])), digits.stream)
    assert device.download(matrix, 1, np.float32) == 2 * 3 * 3 + 2 * 3


def test_changing_a_kernel_or_a_child_changes_only_that_executable(device, digits):
    graph, child = device.create("hipGraphCreate", 0), digits.captured(2, 3)
    first = digits.add("KernelNode", graph, [], digits.request(1))
    middle = digits.add("ChildGraphNode", graph, [first], child)
    digits.add("KernelNode", graph, [digits.add("EmptyNode", graph, [middle])], digits.request(4))
    device.hipGraphDestroy(child)
    changed, unchanged = instantiate(device, graph), instantiate(device, graph)

    device.hipGraphExecKernelNodeSetParams(changed, first, digits.request(9))
    device.hipGraphExecChildGraphNodeSetParams(changed, middle, digits.captured(8, 7))

    assert [digits.after_launch_of(it) for it in (changed, unchanged)] == [9874, 1234]
    for function, expected in {"hipGraphGetNodes": 4, "hipGraphGetRootNodes": 1}.items():
        nodes, count = np.zeros(9, np.uint64), np.array([9], np.uint64)
        device.call(function, graph, nodes, count)
        assert (count[0], nodes[0]) == (expected, first)


def test_fills_and_copies(device, digits):
    def fill(value, element_bytes):
        """Return a hipMemsetParams."""
        return struct.pack("QIQQIQ", spare, element_bytes, 1, 0, value, 8 // element_bytes)

    spare, graph = device.allocate(8), device.create("hipGraphCreate", 0)
    filling = digits.add("MemsetNode", graph, [], fill(0x1234, 2))
    copying = digits.add("MemcpyNode1D", graph, [filling], digits.number, spare, 4, 3)
    executable = instantiate(device, graph)
    assert digits.after_launch_of(executable) == 0x12341234

    device.hipGraphExecMemsetNodeSetParams(executable, filling, fill(0xAABBCCDD, 4))
    device.hipGraphExecMemcpyNodeSetParams1D(executable, copying, digits.number, spare + 1, 2, 3)
    assert digits.after_launch_of(executable) == 0xBBCC


def test_a_change_that_is_refused_leaves_the_node_as_it_was(device, digits):
    graph, five = device.create("hipGraphCreate", 0), device.upload(np.uint32([5]))
    node = digits.add("MemcpyNode1D", graph, [], digits.number, five, 4, 3)
    executable = instantiate(device, graph)
    too_long = (executable, node, digits.number, five, 4000, 3)
    assert device.status_of("hipGraphExecMemcpyNodeSetParams1D", *too_long) == INVALID_VALUE
    assert device.status_of("hipGetLastError") == INVALID_VALUE
    assert digits.after_launch_of(executable) == 5
