import pytest

from support.machines import put
from wheelproof.host.admission import system_rocm_problem
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.sets.model import WheelSet


def problem(version, plugin, system_rocm=True):
    wheel_set = WheelSet(
        name="s", platform="rocm", python="3.12", packages=["jax", plugin], system_rocm=system_rocm
    )
    return system_rocm_problem(Host(system="Linux", system_rocm=version), wheel_set)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, None),
        ({".info/version": "7.2.4-93"}, "7.2.4-93"),
        ({"core/.info/version": "10.1.0"}, "10.1.0"),
        ({".info/version": "7.2.4", "core/.info/version": "10.1.0"}, "10.1.0"),
        ({"lib/libamdhip64.so.7": ""}, "unknown version"),
    ],
)
def test_the_version_is_read_from_either_file(tmp_path, monkeypatch, files, version):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    for path, text in files.items():
        put(tmp_path, f"opt/rocm/{path}", text)
    assert probe_host().system_rocm == version


@pytest.mark.parametrize(
    ("version", "plugin"),
    [
        ("7.2.4-93", "jax-rocm7-plugin==0.11.1"),
        ("10.1.0", "jax_rocm10_plugin"),
        ("6.4.1", "jax-rocm60-plugin"),
        ("unknown version", "jax-rocm10-plugin"),
        ("7.2.4", "onnxruntime-migraphx"),
    ],
)
def test_a_fitting_or_unknown_major_version_is_no_problem(version, plugin):
    assert problem(version, plugin) is None


@pytest.mark.parametrize(("version", "major"), [("10.1.0", 7), ("7.14.1", 10), ("6.4.1", 7)])
def test_another_major_version_cannot_judge_the_set(version, major):
    error = problem(version, f"jax-rocm{major}-plugin")
    assert error.exit_status == 3
    assert error.problem == f"s needs ROCm {major} in /opt/rocm, and this machine has {version}"
    assert f"Install ROCm {major}" in error.remedy


def test_only_a_set_for_a_system_rocm_needs_one():
    assert "none in /opt/rocm" in problem(None, "jax-rocm7-plugin").problem
    assert problem(None, "jax-rocm7-plugin", system_rocm=False) is None
    assert problem("10.1.0", "jax-rocm7-plugin", system_rocm=False) is None
