import pytest
from elftools.elf.elffile import ELFFile

from support.machines import amd_gpu, put
from wheelproof.host.checkup import checkup
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.sets.install import Installer
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import rocm_need
from wheelproof.sets.uv import run_uv
from wheelproof.sets.vendors import vendors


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
        ({"core-10.1/.info/version": "10.1.0"}, "10.1.0"),
        ({"core-10.1/.info/version": "10.1.0", "core-7.14/.info/version": "7.14.0"}, "10.1.0"),
        ({"lib/libamdhip64.so.7": ""}, "unknown version"),
    ],
)
def test_the_version_is_read_wherever_a_release_keeps_it(tmp_path, monkeypatch, files, version):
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
    assert error.problem.endswith(f"ROCm {version} in /opt/rocm, which is not a ROCm {major}")
    assert f"Install ROCm {major}" in error.remedy


def test_only_a_set_for_a_system_rocm_needs_one():
    assert "none in /opt/rocm" in problem(None, "jax-rocm7-plugin").problem
    assert problem(None, "jax-rocm7-plugin", system_rocm=False) is None
    assert problem("10.1.0", "jax-rocm7-plugin", system_rocm=False) is None


@pytest.mark.parametrize(
    ("version", "plugin", "upgrade"),
    [
        ("7.2.0-43", "jax-rocm7-plugin==0.10.2", "7.2.4"),
        ("7.1.1", "jax-rocm7-plugin==0.11.0.post1", "7.2.4"),
        ("7.2.4-93", "jax-rocm7-plugin==0.10.2", None),
        ("7.2.0", "jax-rocm7-plugin==0.9.1.post4", None),
        ("7.2.4", "jax-rocm7-plugin==0.12.0", "7.14"),
        ("7.14.0~pre3", "jax-rocm7-plugin==0.12.0", None),
        ("10.1.0", "jax-rocm10-plugin==0.12.0", None),
        ("10.1.0", "jax-rocm10-plugin==0.11.2+rocm10.2.0", "10.2"),
        ("10.2.0", "jax-rocm10-plugin==0.11.1+rocm10.1.0", None),
        ("7.2.0", "jax-rocm7-plugin==0.10.2+rocm7.2.0", None),
        ("7.1.1", "jax-rocm7-plugin", None),
    ],
)
def test_a_rocm_that_is_too_old_for_the_plugin_gets_the_version_to_go_to(version, plugin, upgrade):
    error = problem(version, plugin)
    assert (error and error.remedy.split(". ")[0]) == (upgrade and f"Upgrade to ROCm {upgrade}")


def test_a_set_that_follows_the_newest_plugin_needs_what_that_does():
    wheel_set = radeon_set("jax-rocm7-plugin", latest=True)
    error = system_rocm_problem(Host(system="Linux", system_rocm="7.2.4"), wheel_set)
    assert "librocm_sysdeps" in error.problem


def radeon_set(plugin, target="gfx950", **more):
    return WheelSet(
        name="s",
        platform="rocm",
        target=target,
        python="3.12",
        packages=["jax", plugin],
        system_rocm=True,
        **more,
    )


LIBRARIES = ["libamdhip64.so.7", *(n for rule in vendors().system_rocm for n in rule.libraries)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lay out a ROCm as AMD's packages do, beside an MI350X unless told otherwise."""
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))

    def install(version, kernels, without=(), gpu=90500):
        amd_gpu(tmp_path, gpu)
        is_classic = version.startswith("7.2")
        home = "opt/rocm" if is_classic else f"opt/rocm/core-{version.rpartition('.')[0]}"
        put(tmp_path, f"{home}/.info/version", version)
        for name in set(LIBRARIES) - set(without):
            if "sysdeps" not in name:
                put(tmp_path, f"{home}/lib/{name}")
            elif not is_classic:
                put(tmp_path, f"{home}/lib/rocm_sysdeps/lib/{name}")
        for target in kernels:
            folder = "" if is_classic else f"{target}/"
            put(tmp_path, f"{home}/lib/rocblas/library/{folder}TensileLibrary_lazy_{target}.dat")
        if not is_classic:
            (tmp_path / "opt/rocm/lib").symlink_to(tmp_path / home / "lib")
        return probe_host()

    return install


def doctor(host, **env):
    items = [each for each in checkup(host, env, []) if each.name == "System ROCm"]
    return "\n".join(f"{each.detail} {each.fix}" for each in items)


@pytest.mark.processes
def test_a_whole_rocm_serves(machine):
    host = machine("10.1.0", ["gfx942", "gfx950"])
    assert system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.12.0")) is None
    assert doctor(host).startswith("10.1.0 in /opt/rocm")


def test_of_two_releases_the_one_that_plugins_load_counts(machine, tmp_path):
    put(tmp_path, "opt/rocm/core-10.1/.info/version", "10.1.0")
    assert machine("7.14.0", ["gfx950"]).system_rocm == "7.14.0"


@pytest.mark.processes
def test_missing_device_packages_are_named(machine):
    host = machine("10.1.0", ["gfx942"])
    error = system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.12.0"))
    for said in (f"{error.problem} {error.remedy}", doctor(host)):
        assert "has kernels for gfx942, and none for gfx950" in said
        assert "amdrocm-core10.1-gfx950" in said


@pytest.mark.processes
def test_a_gpu_that_runs_as_another_needs_the_others_kernels(machine):
    host, plugin = machine("10.1.0", ["gfx1102"], gpu=110002), "jax-rocm10-plugin==0.12.0"
    override = {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    assert system_rocm_problem(host, radeon_set(plugin, "gfx1102")) is None
    error = system_rocm_problem(host, radeon_set(plugin, "gfx1102", env=override))
    assert "amdrocm-core10.1-gfx1100" in error.remedy
    assert "amdrocm-core10.1-gfx1100" in doctor(host, **override)


@pytest.mark.parametrize("kernels", [[], ["gfx942", "gfx9-4-generic"]])
def test_kernels_that_cannot_be_told_raise_no_alarm(machine, kernels):
    host = machine("10.1.0", kernels)
    assert system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.12.0")) is None


def test_a_set_for_a_gpu_that_is_not_here_needs_no_kernels_to_link(machine):
    host = machine("10.1.0", ["gfx950"])
    assert system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.12.0", "gfx1100")) is None


@pytest.mark.processes
def test_a_library_that_the_plugin_asks_for_is_named(machine):
    host = machine("10.1.0", ["gfx950"], without=["librccl.so.1", "librocm_sysdeps_numa.so.1"])
    old = system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.11.2"))
    new = system_rocm_problem(host, radeon_set("jax-rocm10-plugin==0.12.0"))
    assert old.problem.endswith("lacks librccl.so.1")
    assert new.problem.endswith("lacks librccl.so.1, librocm_sysdeps_numa.so.1")
    assert "lacks librccl.so.1" in doctor(host)


@pytest.mark.processes
@pytest.mark.parametrize(
    ("version", "said"), [("7.2.0", "Upgrade to ROCm 7.2.4."), ("7.2.4", "librocm_sysdeps")]
)
def test_the_doctor_says_which_plugins_a_classic_rocm_cannot_serve(machine, version, said):
    assert said in doctor(machine(version, ["gfx950"]))


@pytest.mark.wheels
@pytest.mark.parametrize(
    "version", [rule.since for rule in vendors().system_rocm if rule.libraries]
)
def test_the_real_plugin_links_to_each_library_that_is_asked_of_the_machine(tmp_path, version):
    wheels = [f"jax-rocm7-{part}=={version}" for part in ("plugin", "pjrt")]
    installer = Installer.for_own_system(radeon_set(wheels[0]))
    done = run_uv("pip", "install", "--no-deps", "--target", tmp_path, *installer.python, *wheels)
    assert done.exit_code == 0, done.log
    needed = set()
    for path in tmp_path.rglob("*.so"):
        with ELFFile.load_from_path(path) as binary:
            tags = binary.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
            needed |= {tag.needed for tag in tags}
    asked = set(rocm_need(radeon_set(wheels[0])).libraries)
    assert asked <= needed
    assert {name for name in needed if "sysdeps" in name} <= asked


@pytest.mark.processes
def test_the_doctor_asks_no_rocm_6_for_the_libraries_of_7(machine):
    said = doctor(machine("6.4.1", ["gfx950"], without=["libhipblas.so.3"]))
    assert said.startswith("6.4.1 is not a ROCm 7 Install ROCm 7.")


@pytest.mark.parametrize(
    ("folder", "is_refused"),
    [("/opt/rocm/core-10.2/lib", False), ("~/rocm/lib", False), ("/opt/rocm/core-10.3/lib", True)],
)
def test_a_set_that_loads_another_rocm_is_not_judged_by_this(machine, tmp_path, folder, is_refused):
    put(tmp_path, "opt/rocm/core-10.2/.info/version", "10.2.0")
    env = {"LD_LIBRARY_PATH": f"{folder}:/opt/rocm/lib"}
    wheel_set = radeon_set("jax-rocm10-plugin==0.11.2+rocm10.2.0", env=env)
    assert bool(system_rocm_problem(machine("10.1.0", ["gfx950"]), wheel_set)) is is_refused
