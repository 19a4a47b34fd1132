"""ONNX Runtime on the platform's provider, with its fallback to the CPU forbidden."""

import functools
import importlib
import importlib.util
from typing import Any

from .check import Check, StageFailure
from .libs import np, onnx, ort
from .reference import convolved, normal, product, whole
from .registry import LOAD, Role, stage

PLUGIN_PROVIDER = "MIGraphXExecutionProvider"
PLUGIN = "onnxruntime_ep_migraphx"
ORT_IMPORTS = ("onnxruntime", "onnx")
# f32 sums of up to 512 terms, by the rule of `check.rounding`, which needs JAX.
F32_ROUNDING = 2**-23 * (512**0.5 + 8)
ort_stage = functools.partial(stage, imports=ORT_IMPORTS, takes=("provider",), can_compile=False)


def _plugin_devices(provider: str) -> list[Any]:
    if provider == PLUGIN_PROVIDER and importlib.util.find_spec(PLUGIN):
        plugin = importlib.import_module(PLUGIN)
        if not any(device.ep_name == provider for device in ort.get_ep_devices()):
            for name, path in zip(plugin.get_ep_names(), plugin.get_library_paths(), strict=True):
                ort.register_execution_provider_library(name, path)
        return [device for device in ort.get_ep_devices() if device.ep_name == provider][:1]
    return []


def _session(check: Check, model: bytes) -> Any:
    check.phase("opening")
    provider = "CPUExecutionProvider" if check.platform == "cpu" else check.params["provider"]
    options = ort.SessionOptions()
    if check.platform != "cpu":
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = None
    if devices := _plugin_devices(provider):
        options.add_provider_for_devices(devices, {})
    elif provider in ort.get_available_providers():
        providers = [(provider, {"use_tf32": "0"} if check.platform == "cuda" else {})]
    else:
        raise StageFailure("provider-not-loaded", f"this ONNX Runtime offers no {provider}")
    check.phase("compiling")
    session = ort.InferenceSession(model, options, providers, enable_fallback=False)
    session.disable_fallback()
    # A build can list a provider, fail to load it, and carry on with the CPU.
    if session.get_providers()[0] != provider:
        raise StageFailure("cpu-fallback", f"the session uses {session.get_providers()}")
    check.details["provider"] = provider
    return session


def _run_operator(check: Check, operator: str, x: Any, *constants: Any, **attributes: Any) -> Any:
    """Run a model of one operator on `x`. A constant of None is an optional input left out."""
    names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(operator, ["x", *names], ["y"], **attributes)],
        operator,
        [onnx.helper.make_tensor_value_info("x", kind, x.shape)],
        [onnx.helper.make_tensor_value_info("y", kind, None)],
        [onnx.numpy_helper.from_array(c, n) for c, n in zip(constants, names, strict=True) if n],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets)
    session = _session(check, model.SerializeToString())
    check.phase("running")
    return check.received(session.run(None, {"x": x})[0])


@ort_stage(Role(LOAD, basic=True), needs=())
def ort_provider(check: Check) -> None:
    """The platform's ONNX Runtime provider (MIGraphX on ROCm) registers and adds two vectors."""
    x, y = whole(2, 1024)
    check.equal("Add", _run_operator(check, "Add", x, y), x + y)


@ort_stage("ONNX", needs=("ort_provider",))
def ort_matmul(check: Check) -> None:
    """A 512 x 512 f32 MatMul on that provider."""
    a, b = normal(2, 512, 512)
    want, magnitude = product(a, b)
    check.close("MatMul", _run_operator(check, "MatMul", a, b), want, F32_ROUNDING * magnitude)


@ort_stage("ONNX", needs=("ort_provider",))
def ort_f16(check: Check) -> None:
    """A MatMul in f16, of whole numbers that it can hold exactly.

    gfx11's adder is inexact even on these. So each sum may round as one in f32 does, and its result
    once more in f16. That is far less than 1, the least by which a wrong term changes a sum.
    """
    a, b = whole(2, 128, 128, most=3).astype(np.float16)
    want, magnitude = product(a, b)
    tolerance = F32_ROUNDING * magnitude + np.finfo(np.float16).eps * np.abs(want)
    check.close("f16 MatMul", _run_operator(check, "MatMul", a, b), want, tolerance)


@ort_stage("ONNX", needs=("ort_provider",))
def ort_convolution(check: Check) -> None:
    """A batched 3 x 3 Conv."""
    x, w = normal(8, 16, 20, 20), normal(32, 16, 3, 3, seed=1)
    got = _run_operator(check, "Conv", x, w, pads=[1, 1, 1, 1])
    check.close("Conv", got, convolved(x, w), 8 * F32_ROUNDING * convolved(abs(x), abs(w)).max())


@ort_stage("ONNX", needs=("ort_provider",))
def ort_resize(check: Check) -> None:
    """Resize to twice the size, nearest and linear."""
    x, scales = normal(2, 3, 16, 16), np.array([1, 1, 2, 2], np.float32)
    got = _run_operator(check, "Resize", x, None, scales, mode="nearest")
    check.equal("nearest Resize", got, x.repeat(2, axis=2).repeat(2, axis=3))
    centres = (np.arange(32) + 0.5) / 2 - 0.5
    blend = np.array([np.interp(centres, np.arange(16), pixel) for pixel in np.eye(16)])
    got = _run_operator(check, "Resize", x, None, scales, mode="linear")
    check.close("linear Resize", got, blend.T @ x @ blend, F32_ROUNDING * np.abs(x).max())
