"""Real full disks, noexec mounts, missing libraries and kills, through the real commands."""

import errno
import json
import shutil
import subprocess

import pytest

from support.machines import GIB, amd_gpu, put
from support.project import wait_until
from support.wiring import tiny_set

pytestmark = pytest.mark.processes

FAULT = "print('Memory access fault by GPU node-1', flush=True); time.sleep(600)"
FILL = """
import time
with open({path!r}, "wb", buffering=0) as file:
    try:
        while True: file.write(bytes(4096))
    except OSError as error:
        full = error
"""


@pytest.fixture
def jax_set(project, pypi):
    """A set named s, with wheels that only bear JAX's names."""
    tiny_set(project, pypi, "s")
    project.env["XDG_CACHE_HOME"] = str(project.root / "cache")
    (project.root / "cache").mkdir()


@pytest.fixture
def mounted(project):
    """Run a shell line after some mounts, which no other process sees."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this user may not make a mount namespace")

    def run(mounts, *arguments, then="true", **options):
        line = f'{mounts} || exit 99; "$@"; status=$?; {then}; exit $status'
        command = project.command(*arguments)
        return project.call("unshare", "-rm", "sh", "-c", line, "-", *command, **options)

    return run


def run_script(project, source, platform="cpu", *, status):
    script = project.write("p.py", source)
    return project.run("check", "--platform", platform, "--script", script, status=status)


def test_a_fault_on_a_disk_that_has_just_filled_is_recorded(project, jax_set, mounted):
    project.write("p.py", FILL.format(path="results/filler") + FAULT)
    mounted(
        "mkdir results && mount -t tmpfs -o size=2m none results",
        *("run", "s", "--stages", "link", "--script", "p.py"),
        then="cp -r results/s kept",
        status=1,
    )
    (project.root / "kept").rename(project.root / "results/s")
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "fault"}
    assert "Memory access fault" in project.log()


def test_a_full_disk_keeps_what_finished_and_the_rest_resumes(project, jax_set, mounted):
    project.write("p.py", FILL.format(path="small/filler") + "raise full")
    arguments = ["run", "s", "--stages", "link", "--script", "p.py"]
    mounts = "mkdir small && mount -t tmpfs -o size=2m none small"
    done = mounted(mounts, *arguments, status=3, TMPDIR=str(project.root / "small"))
    assert "No space left" in done.stderr
    assert "--resume" in done.stderr
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "skipped"}
    project.write("p.py", "")
    project.run(*arguments, "--resume", status=0)
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "ok"}


def test_a_claim_that_the_disk_is_full_fails_the_stage_when_it_is_not(project):
    stage = project.guard(f"raise OSError({errno.ENOSPC}, 'No space left on device')", status=1)
    assert stage.cause == "write-failed"


@pytest.mark.parametrize(("kilobytes", "status"), [(20_000_000, 1), (100_000, 3)])
def test_a_memory_error_is_the_machines_only_if_memory_is_low(project, kilobytes, status):
    put(project.sysroot, "proc/meminfo", f"MemAvailable:   {kilobytes} kB")
    run_script(project, "raise MemoryError", status=status)
    assert len(project.records()) == (status == 1)


def test_gpu_memory_that_another_program_fills_during_the_run_fails_nothing(project):
    amd_gpu(project.sysroot)
    used = "machine/sys/class/drm/renderD128/device/mem_info_gtt_used"
    source = f"open({used!r}, 'w').write('{96 * GIB}'); import os; os.abort()"
    done = run_script(project, source, "rocm", status=3)
    assert "other programs hold" in done.stderr
    assert project.records() == []


def test_jaxcheck_starts_nothing_on_a_gpu_whose_memory_is_full(project):
    amd_gpu(project.sysroot, used=96 * GIB)
    done = run_script(project, "open('started', 'w')", "rocm", status=3)
    assert "other programs hold" in done.stderr
    assert not (project.root / "started").exists()


def plugin_set(project, pypi, files):
    pypi.add("plugin", "1", {f"jax_plugins/xla_rocm7/{name}": data for name, data in files.items()})
    project.session("s", ["jax", "jaxlib", "plugin"], 'target = "gfx1151"', "rocm")


def test_a_plugin_that_has_lost_its_library_fails_link(project, pypi, jax_set):
    plugin_set(project, pypi, {"__init__.py": ""})
    project.run("run", "s", "--no-gpu", status=1)
    assert project.stage("link").cause == "plugin-missing"


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("ldd")), reason="needs cc and ldd")
def test_a_system_library_that_is_too_old_counts_against_no_set(project, pypi, jax_set):
    project.write("versions", "GCC_99.0 { future; };")
    project.write("future.c", "void future(void) {}")
    project.write("plugin.c", "void future(void); void call(void) { future(); }")
    cc = ["cc", "-shared", "-fPIC", "-o"]
    naming = "-Wl,-soname,libgcc_s.so.1,--version-script,versions"
    project.call(*cc, "future.so", "future.c", naming, status=0)
    project.call(*cc, "plugin.so", "plugin.c", "future.so", status=0)
    plugin_set(project, pypi, {"plugin.so": (project.root / "plugin.so").read_bytes()})
    assert "lacks GCC_99.0" in project.run("run", "s", "--no-gpu", status=3).stderr
    assert project.records() == []


def test_a_noexec_cache_is_seen_before_any_download(project, pypi, jax_set, mounted):
    mounts = "mount -t tmpfs -o noexec,size=4g none cache"
    assert "noexec" in mounted(mounts, "run", "s", status=3).stderr
    assert pypi.requests == project.records() == []
    assert "noexec" in mounted(mounts, "doctor", status=1).stdout


def test_a_missing_libatomic_is_seen_before_any_download(project, amd, pypi, mounted):
    cache = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    files = [line.split(" => ")[1] for line in cache.splitlines() if "libatomic.so.1" in line]
    hide = " && ".join(["true", *(f"mount --bind /dev/null {file}" for file in files)])
    project.copy_session("gfx1151-jax0.11.1", amd.url)
    amd_gpu(project.sysroot)
    assert "apt install libatomic1" in mounted(hide, "run", "gfx1151-jax0.11.1", status=3).stderr
    assert amd.requests == pypi.requests == project.records() == []
    checks = json.loads(mounted(hide, "doctor", "--json", status=1).stdout)["checks"]
    assert [check["name"] for check in checks if check["verdict"] == "fail"] == ["Libraries"]


def test_after_kill_9_resume_retries_the_stage_and_the_venv_goes(project, jax_set):
    project.write("p.py", "import time; open('started', 'w'); time.sleep(600)")
    arguments = ["run", "s", "--stages", "link", "--script", "p.py"]
    first = project.start(*project.command(*arguments))
    wait_until((project.root / "started").exists)
    assert "still under way" in project.run(*arguments, "--resume", status=2).stderr
    first.kill()
    first.wait(60)
    assert list(project.root.glob("cache/wheelproof/runs/*/venv"))
    project.write("p.py", "")
    refused = project.run(*arguments, "--resume", "--env", "K=V", status=2)
    assert "did not have this value of K" in refused.stderr
    project.run(*arguments, "--resume", status=0)
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "ok"}
    assert list(project.root.glob("cache/wheelproof/runs/*")) == []


def test_a_hang_under_a_short_timeout_is_a_variant(project, jax_set):
    project.write("p.py", "import time; time.sleep(600)")
    project.run("run", "s", "--script", "p.py", "--timeout", "0.5", "--env", "A=1", status=1)
    assert project.records()[0].record.variant == "A set, timeout 0.5 s"


def test_a_set_with_no_framework_is_refused_as_by_jaxcheck(project, pypi):
    project.session("s", ["pip"])
    assert "neither JAX nor ONNX Runtime" in project.run("run", "s", status=2).stderr
    assert project.records() == []
    assert "nothing was tested" in project.run("run", "s", "--no-gpu", status=2).stdout
