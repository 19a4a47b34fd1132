"""A lost or truncated file is cured by reinstalling its package, and counts against no wheels."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.records import record, stage, wheel_set
from wheelproof.investigating.repairing.damage import damage_behind
from wheelproof.records.store import Stored
from wheelproof.sets.installing.origins import reinstall
from wheelproof.sets.model import Index
from wheelproof.sets.pythons import find_python
from wheelproof.sets.venv import Venv

LIBRARY = "jaxlib/libjax_common.so"


def install(site, package, files, installer="uv"):
    info = site / f"{package.replace('-', '_')}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (info / "INSTALLER").write_text(installer)
    (info / "RECORD").write_text("".join(f"{name},,{len(data)}\n" for name, data in files.items()))
    for name, data in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(data)
    return info


def venv_in(site, packages=()):
    return Venv(site / "bin/python", "3.12.1", [site], frozenset(), dict(packages))


def blamed(site, error="", name="devices", status="fail", cause="unknown"):
    failure = stage(name, status, cause=cause)
    failure.error = error
    damage = damage_behind(Stored(site / "r.json", record(stages=[failure])), venv_in(site))
    return [file.package for file in damage.get(name, [])]


@pytest.mark.parametrize(
    ("package", "name", "left", "error", "is_blamed"),
    [
        ("jaxlib", LIBRARY, None, "", True),
        ("jaxlib", LIBRARY, b"a", "killed by SIGBUS", True),
        ("jax-rocm7-pjrt", "jax_plugins/xla_rocm7/__init__.py", None, "", True),
        ("rocm-sdk-core", "_rocm_sdk_core/lib/libamdhip64.so.7", None, "", True),
        ("rocm-sdk-core", "_rocm_sdk_core/lib/llvm/bin/ld.lld", None, "", True),
        ("rocm-sdk-core", "_rocm_sdk_core/opencl.bc", None, "not found at ./opencl.bc.", True),
        ("mujoco", "mujoco/a.xml", b"", "", True),
        ("numpy", "numpy/a.py", b"a", 'File "/v/site-packages/numpy/b.py"', True),
        ("numpy", "numpy/tests/a.py", None, "No module named 'numpy.tests.a'", True),
        ("brax", "brax/a.py", b"a\n", "cannot import name 'b' from 'brax.a'", True),
        ("brax", "brax/a.py", b"a\n", "", False),
        ("brax", "brax/a.py", b"a longer file", "", False),
        ("pandas", "pandas/a.py", None, "", False),
        ("jax", "jax/collect_profile.py", None, "killed by SIGSEGV", False),
        ("jax", "jax/_src/a.py", None, "ImportError: cannot import name 'a' from 'jax._src'", True),
        ("jax", "jax/__pycache__/a.cpython-312.pyc", None, "jax", False),
        ("jax", "jax/a.pyi", None, "jax", False),
        ("mujoco", "mujoco/tests/a.py", None, "mujoco", False),
        ("mujoco", "mujoco/a_test.py", None, "mujoco", False),
        ("rocm-sdk-libraries", "_rocm_sdk_libraries/gfx90a.hsaco", None, "", False),
    ],
)
def test_which_files_explain_a_failure(tmp_path, package, name, left, error, is_blamed):
    install(tmp_path, package, {name: b"a\nb\n"})
    cause = "missing-module" if "No module" in error else "unknown"
    assert not blamed(tmp_path, error, cause=cause)
    (tmp_path / name).unlink()
    if left is not None:
        (tmp_path / name).write_bytes(left)
    assert blamed(tmp_path, error, cause=cause) == [package] * is_blamed


def test_a_library_that_is_gone_explains_no_crash_after_the_device_has_opened(tmp_path):
    install(tmp_path, "jaxlib", {"jaxlib/_sparse.so": b"a"})
    (tmp_path / "jaxlib/_sparse.so").unlink()
    assert blamed(tmp_path, "killed by SIGSEGV", name="sort", cause="host-segfault") == []


def test_a_shared_file_a_stripped_library_and_condas_packages_are_sound(tmp_path):
    binary = Path(sys.executable).read_bytes()
    install(tmp_path, "jaxlib", {LIBRARY: binary + b"symbols", "shared.so": b"long"})
    install(tmp_path, "jax", {"shared.so": b"a", "jax/a.py": b"a", "jax/b/__init__.py": b""})
    install(tmp_path, "mujoco", {"mujoco/a.so": b"a"}, installer="conda")
    (tmp_path / LIBRARY).write_bytes(binary)
    (tmp_path / "jax/a.py").rename(tmp_path / "jax/a.pyc")
    for name in ("mujoco/a.so", "jax/b/__init__.py"):
        (tmp_path / name).unlink()
    assert blamed(tmp_path) == []
    (tmp_path / LIBRARY).write_bytes(binary[:-1])
    assert blamed(tmp_path) == ["jaxlib"]


@pytest.mark.parametrize(
    "failure",
    [{"status": "fault"}, {"status": "timeout"}, {"cause": "wrong-result"}, {"name": "script"}],
)
def test_damage_hides_no_fault_hang_wrong_value_or_users_own_error(tmp_path, failure):
    install(tmp_path, "jaxlib", {LIBRARY: b"a"})
    (tmp_path / LIBRARY).unlink()
    assert blamed(tmp_path, **failure) == []


def test_a_build_that_pypi_lacks_comes_from_its_own_index_or_address(tmp_path):
    info = install(tmp_path, "rocm-sdk-core", {})
    venv = venv_in(tmp_path, {"rocm-sdk-core": "1", "pip": "1"})
    sets = [
        wheel_set(index=[Index(f"http://me:secret@127.0.0.1/{v}/", [f"rocm-sdk-core=={v}"])])
        for v in "21"
    ]
    command = reinstall("rocm-sdk-core", venv, sets)
    assert command.endswith("--no-deps --index-url http://127.0.0.1/1/ rocm-sdk-core==1")
    assert reinstall("rocm-sdk-core", venv, sets[:1]) is None
    (info / "direct_url.json").write_text(json.dumps({"url": "http://127.0.0.1/a.whl"}))
    assert "'rocm-sdk-core @ http://127.0.0.1/a.whl'" in reinstall("rocm-sdk-core", venv, sets)
    (info / "direct_url.json").write_text("[]")
    assert reinstall("rocm-sdk-core", venv, sets) is None


def check_and_repair(project, *arguments):
    printed = project.run("check", "--python", "my env", *arguments, status=1).text
    assert not any(word in printed for word in ("wheelproof report", "submit")), printed
    assert project.records()[-1].record.venv_changed
    project.call("bash", "-c", printed.strip().rpartition("\n\n")[2], status=0, timeout=900)
    assert not project.records()[-1].record.venv_changed
    assert "Avoid" not in project.run("recommend", "--target", "cpu").stdout
    return printed


def test_a_rocm_wheel_comes_back_from_amds_index_and_not_from_the_cache(project, amd, pypi):
    module = "_rocm_sdk_core/a.py"
    amd.add("rocm-sdk-core", "7.13.0", {module: "a = 1\n"})
    pypi.add("rocm-sdk-core", "7.13.0")
    index = f'[[index]]\nurl = "{amd.url}"\npackages = ["rocm-sdk-core==7.13.0"]'
    project.session("s", ["jax==1"], index)
    project.call(find_uv_bin(), "venv", "--python", sys.executable, "my env", status=0)
    options = ["--python", "my env", "--default-index", amd.url]
    project.call(find_uv_bin(), "pip", "install", *options, "rocm-sdk-core", status=0)
    for folder in (project.root, Path(project.env["UV_CACHE_DIR"])):
        next(folder.rglob(module)).unlink()
    project.write("p.py", "from _rocm_sdk_core.a import a")
    printed = check_and_repair(project, "--platform", "cpu", "--script", "p.py")
    assert f"rocm-sdk-core is damaged: {module} is missing." in printed


@pytest.mark.wheels
def test_real_wheels(project):
    uv, folder = [find_uv_bin(), "--quiet", "--no-config"], project.root / "my env"
    subprocess.run([*uv, "venv", "--python", find_python("3.12"), folder], check=True)
    options = ["--python", folder, "--link-mode=copy"]
    subprocess.run([*uv, "pip", "install", *options, "jax==0.11.1"], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    stages = ["--platform", "cpu", "--stages", "devices"]
    (site / LIBRARY).unlink()
    assert "--no-cache jaxlib==0.11.1 &&" in check_and_repair(project, *stages)
    os.truncate(site / LIBRARY, 1 << 20)
    shutil.rmtree(site / "jax")
    assert "Reinstall jax 0.11.1, jaxlib 0.11.1," in check_and_repair(project, *stages)
    shutil.rmtree(folder)
