"""jaxcheck's own contract, on programs that need no JAX."""

import json
import socket
import venv
from datetime import datetime
from pathlib import Path

import pytest

from support.machines import GIB, amd_gpu, put
from support.project import PYTHON

pytestmark = pytest.mark.processes

FLAG = "--xla_gpu_enable_command_buffer="
NEEDS_FLAG = f"if {FLAG!r} not in os.environ.get('XLA_FLAGS', ''): "
CRASH = "os.kill(os.getpid(), signal.SIGSEGV)"
FAULT = "print('HW Exception by GPU node-1')"


def ledger(project):
    return [
        json.loads(line)
        for line in (project.root / "results/results.jsonl").read_text().splitlines()
    ]


def test_it_writes_the_lines_the_table_and_the_log(project):
    project.guard("print('hello')", "--label", "mine", XLA_FLAGS="--a=b", status=0)
    project.guard("time.sleep(600)", "--label", "mine", "--timeout", "0.5", status=1)
    first, second = ledger(project)
    assert list(first) == [
        "label",
        "stage",
        "status",
        "exit_code",
        "seconds",
        "error",
        "xla_flags",
        "time",
    ]
    assert (first["label"], first["status"], first["exit_code"], first["xla_flags"]) == (
        "mine",
        "ok",
        0,
        "--a=b",
    )
    assert (second["status"], second["exit_code"]) == ("timeout", None)
    assert datetime.fromisoformat(first["time"]).tzinfo
    assert (project.root / "results/README.md").read_text().count("| mine |") == 2
    assert (project.root / "results/mine-script.log").exists()
    assert project.records()[0].record.environment["XLA_FLAGS"] == "--a=b"


def test_any_label_stays_text(project):
    label = "../../a|b\n<i>\x1b[31m" + "x" * 400
    project.guard("pass", "--label", label, status=0)
    assert ledger(project)[0]["label"] == label
    assert [log.parent.name for log in project.root.parent.rglob("*.log")] == ["results"]
    row = (project.root / "results/README.md").read_text().splitlines()[-1]
    assert row.count("|") == 8
    assert "<i>" not in row


def test_someone_elses_readme_and_damaged_lines_are_kept(project):
    readme = project.write("results/README.md", "# My results\n")
    lines = project.write("results/results.jsonl", '{"cut off')
    project.guard("pass", status=0)
    assert readme.read_text() == "# My results\n"
    assert lines.read_text().startswith('{"cut off\n{"label"')


def test_repeats_are_counted_the_worst_stands_and_caches_are_fresh(project):
    source = """
        open("caches", "a").write(os.environ["JAX_COMPILATION_CACHE_DIR"] + "\\n")
        assert len(open("caches").readlines()) != 2
    """
    stage = project.guard(source, "--repeat", "3", status=1)
    assert (stage.status, stage.counts) == ("fail", {"ok": 2, "fail": 1})
    assert len(set((project.root / "caches").read_text().splitlines())) == 3


def test_a_workaround_is_tried_and_never_makes_a_plain_ok(project):
    stage = project.guard(NEEDS_FLAG + CRASH, status=1)
    assert (stage.status, stage.cures) == ("fail", ["command-buffers-off"])
    assert "ok with command buffers off" in project.last.stdout
    assert [line["status"] for line in ledger(project)] == ["fail"]


def test_preallocation_is_off_unless_asked_for_and_then_it_is_the_workaround(project):
    source = "assert os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'false', 'hipErrorOutOfMemory'"
    assert project.guard(source).status == "ok"
    assert project.guard(source, XLA_PYTHON_CLIENT_PREALLOCATE="true").cures == [
        "preallocation-off"
    ]


def test_nothing_runs_again_after_a_fault_unless_asked(project):
    assert len(project.guard(NEEDS_FLAG + FAULT).attempts) == 1
    assert project.guard(NEEDS_FLAG + FAULT, "--retry-faults").cures == []
    assert "fault; passed once with command buffers off" in project.last.stdout


def test_a_sweep_ends_with_what_helped(project):
    project.guard(NEEDS_FLAG + "sys.exit(1)", "--sweep", status=1)
    assert f"Sweep: script: helped by command buffers off {FLAG}\n" in project.last.stdout
    assert [line["xla_flags"] for line in ledger(project) if line["status"] == "ok"] == [FLAG]


def test_the_kernels_messages_from_the_stages_time_are_attached(project):
    put(project.sysroot, "dev/kmsg", "3,1,1,-;amdgpu: an older message")
    new = "3,2,2,-;amdgpu: [gfxhub] page fault\\n6,3,3,-;usb 1-1: new device\\n"
    stage = project.guard(f"open('machine/dev/kmsg', 'a').write('{new}'); {FAULT}")
    assert stage.kernel_log == ["amdgpu: [gfxhub] page fault"]


def test_known_bad_firmware_shows_beside_a_failure(project):
    amd_gpu(project.sysroot, mes=0x83)
    project.guard(FAULT, "--platform", "rocm", status=1)
    assert "MES firmware 0x83" in project.last.stdout
    assert project.records()[0].record.gpu.target == "gfx1151"


@pytest.mark.parametrize(("used", "status", "records"), [(0, 1, 1), (90 * GIB, 3, 0)])
def test_memory_that_another_program_holds_adds_no_row(project, used, status, records):
    amd_gpu(project.sysroot, used=used)
    script = project.write("program.py", "raise SystemExit('hipErrorOutOfMemory')")
    project.run("check", "--platform", "rocm", "--script", script, status=status)
    assert len(project.records()) == records


def test_a_kill_for_want_of_memory_adds_no_row(project):
    put(project.sysroot, "proc/vmstat", "oom_kill 4")
    killed = "os.kill(os.getpid(), signal.SIGKILL)"
    assert project.guard(killed, status=1).cause == "crash"
    counted = f"print('oom_kill 5', file=open('machine/proc/vmstat', 'w'), flush=True); {killed}"
    project.guard(counted, status=3)
    assert "system memory" in project.last.stderr
    assert len(project.records()) == 1


def test_another_librarys_complaint_about_the_machine_hides_no_failure(project):
    source = "print('cuInit(0) failed: Unknown CUDA error 303'); assert 1 == 2"
    assert project.guard(source, status=1).cause == "unknown"


def test_secrets_stay_out_of_logs_and_of_errors_that_are_cut_short(project):
    address = f"https://me:{'hunter2' * 30}@example.org/"
    project.guard(
        f"print(os.environ['HF_TOKEN']); raise OSError({address!r})", HF_TOKEN="hunter2hunter2!"
    )
    assert "hunter2" not in project.log() + project.records()[0].path.read_text()


def test_a_run_is_not_resumed_on_other_firmware(project):
    amd_gpu(project.sysroot, mes=0x83)
    project.guard("", status=0)
    amd_gpu(project.sysroot, mes=0x80)
    project.guard("", "--resume", "--repeat", "2", status=2)
    assert "MES firmware has changed" in project.last.stderr


def test_nothing_personal_is_shared(project):
    host, user, home = socket.gethostname(), "somebody7", str(Path.home())
    source = (
        f"sys.exit('on {host} as {user} in {home}/x from https://me:hunter2@example.org/a?sig=abc')"
    )
    project.guard(source, XLA_FLAGS=f"--dump={home}/dump", JAX_API_TOKEN="hunter2", LOGNAME=user)
    shared = project.log() + project.records()[0].path.read_text()
    assert "in ~/x from https://example.org/a" in shared
    for secret in (f" {host} ", f" {user} ", home, "hunter2", "sig=abc"):
        assert secret not in shared


def test_a_script_finds_its_neighbours(project):
    project.write("helper.py", "ANSWER = 42")
    source = (
        "import helper; assert helper.ANSWER == 42 and __name__ == '__main__'; open('helper.py')"
    )
    assert project.guard(source, "--image", "rocm/jax:x").status == "ok"
    assert project.records()[0].record.image == "rocm/jax:x"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stages", "matmull"], "Did you mean 'matmul'"),
        (["--python", "nowhere"], "there is no Python at nowhere"),
        (["--python", "true"], "not a working Python"),
        (["--script", "absent.py"], "absent.py"),
        (["--platform", "tpu"], "unknown platform"),
        (["--timeout", "nan"], "is not a number"),
        (["--repeat", "0"], "is not a whole number"),
        ([], "neither JAX nor ONNX Runtime"),
    ],
)
def test_bad_usage(project, arguments, message):
    assert message in project.run("check", *arguments, status=2).stderr
    assert not (project.root / "results").exists()


def test_a_venv_for_another_vendors_gpu_is_given_a_repair(project):
    amd_gpu(project.sysroot)
    project.session("s", ["jax==2"], 'target = "gfx1151"', "rocm")
    venv.create(project.root / "v", symlinks=True)
    site = f"v/lib/python{PYTHON}/site-packages"
    project.write(f"{site}/jax.py", "")
    project.write(f"{site}/jax-1.dist-info/METADATA", "Name: jax\nVersion: 1")
    project.write(f"{site}/jax_plugins/xla_cuda13/xla_cuda_plugin.so", "")
    fix = project.json("check", "--python", "v", "--stages", "devices", status=3)["fix"]
    assert "plugin is for NVIDIA's GPUs, and this machine has gfx1151" in fix
    assert "\n  jax: 1 here, 2 in the set\n\n" in fix
    assert "jax==2 &&\n" in fix
