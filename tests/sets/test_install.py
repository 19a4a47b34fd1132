"""The AMD path, rehearsed on loopback indexes and a gfx1151 sysfs tree."""

import json
import os
import socket
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

from support.machines import GIB, amd_gpu, put
from support.project import PYTHON

NIGHTLY = "7.14.0a20260608"
DRAWN_IN = ("rocm-sdk-core", "rocm-sdk-libraries-gfx1151")
LINKER = {"_rocm_sdk_core/lib/llvm/bin/ld.lld": ""}
SHOW = "import json, os; json.dump(dict(os.environ), open('seen.json', 'w'))"


@pytest.fixture(autouse=True)
def indexes(project, pypi, amd):
    for name in ("rocm", *DRAWN_IN):
        for version in (NIGHTLY, "99"):
            pypi.add(name, version, {"placeholder": ""})
    for name in ("jax", "jaxlib"):
        pypi.add(name, "0.9.2")
    amd.add("jax", "0.9.2", {"amds_old_jax": ""})
    amd.add_rocm(NIGHTLY, files=LINKER, sdist=False)
    for part in ("plugin", "pjrt"):
        amd.add(f"jax-rocm7-{part}", f"0.9.2+rocm{NIGHTLY}", {f"jax_plugins/xla_rocm7/{part}": ""})
    amd_gpu(project.sysroot)
    project.write("show.py", SHOW)


def session(project, url, version=NIGHTLY, extra="libraries", more="", named=DRAWN_IN):
    """Each package that is drawn in and not `named` takes one more run of uv."""
    packages = [f"rocm[{extra}]=={version}", *named]
    packages += [f"jax-rocm7-{part}==0.9.2+rocm{version}" for part in ("plugin", "pjrt")]
    index = f'[[index]]\nurl = "{url}"\npackages = {packages}\n{more}'
    project.session("s", ["jax==0.9.2", "jaxlib==0.9.2"], f'target = "gfx1151"\n{index}', "rocm")


def run(project, status, *arguments, **env):
    return project.run(
        "run", "s", "--stages", "link", "--script", "show.py", *arguments, status=status, **env
    )


def seen(project):
    return json.loads((project.root / "seen.json").read_text())


def test_amds_packages_come_only_from_amds_index_even_when_not_named(project, amd, pypi):
    del amd.projects["rocm"]
    amd.add_rocm(NIGHTLY, files=LINKER)  # With `rocm` as source, as AMD has it.
    session(project, amd.url.replace("://", "://me:hunter2@"), named=())
    run(project, 0, UV_INDEX=amd.url, HSA_OVERRIDE_GFX_VERSION="11.0.0", HIP_VISIBLE_DEVICES="0")
    stored = project.records()[0]
    sources = {package.name: package.index for package in stored.record.packages}
    assert {name for name in sources if sources[name] == "pypi"} == {"jax", "jaxlib"}
    assert sources["rocm-sdk-core"] == sources["rocm-sdk-libraries-gfx1151"] == amd.url
    assert not [path for path in amd.requests if path.startswith("/files/jax-0")]
    assert "hunter2" not in stored.path.read_text()
    assert (stored.record.kind, stored.record.gpu.target) == ("run", "gfx1151")
    env = seen(project)
    assert (env["JAX_PLATFORMS"], env["HIP_VISIBLE_DEVICES"]) == ("rocm,cpu", "0")
    assert "HSA_OVERRIDE_GFX_VERSION" not in env
    assert env["LD_LIBRARY_PATH"].endswith("_rocm_sdk_libraries_gfx1151/lib")
    assert env["JAX_ROCM_PLUGIN_INTERNAL_LLD_PATH"].endswith("_rocm_sdk_core/lib/llvm/bin")
    assert not Path(env["VIRTUAL_ENV"]).exists()


def test_a_find_links_page(project, amd):
    session(project, f"{amd.url}flat/", more="find_links = true")
    project.run("run", "s", "--stages", "link", status=0)
    assert project.records()[0].record.packages[-1].index == f"{amd.url}flat/"


def test_a_placeholder_that_a_dependency_asks_for_is_refused(project, pypi):
    pypi.add("wrapper", "1", requires=["rocm"])
    project.session("s", ["wrapper"])
    assert "only a placeholder" in run(project, 2).stderr


def test_rocm_run_gives_a_users_program_the_same_paths(project, amd):
    session(project, amd.url, named=DRAWN_IN[:1])
    project.run("install", "s", "--venv", "mine", status=0)
    assert not list(project.root.glob("mine/**/placeholder"))
    rocm_run = [sys.executable, "-c", "from wheelproof.cli.main import rocm_run; rocm_run()"]
    env = {"VIRTUAL_ENV": str(project.root / "mine"), "XDG_CACHE_HOME": str(project.root / "cache")}
    project.call(
        *rocm_run, "python", "-c", f"{SHOW}; exit(7)", status=7, LD_LIBRARY_PATH="/own", **env
    )
    paths = seen(project)["LD_LIBRARY_PATH"].split(":")
    assert (Path(paths[0]).parts[-2:], paths[-1]) == (("_rocm_sdk_core", "lib"), "/own")
    assert seen(project)["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert "jaxlib-0.9.2-" in seen(project)["JAX_COMPILATION_CACHE_DIR"]
    assert "exists already" in project.run("install", "s", "--venv", "mine", status=2).stderr
    assert (project.root / "mine/pyvenv.cfg").exists()


def test_the_published_commands_install_the_same(project, amd):
    session(project, amd.url, named=())
    run(project, 0)
    advice = project.json("recommend", "--target", project.records()[0].record.set.target, status=0)
    commands = advice["answer"]["commands"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    project.call("bash", "-ec", f"{commands}\npython show.py", status=0, PATH=path)
    assert list(project.root.glob("jax-env/**/_rocm_sdk_core/lib/real"))
    assert not list(project.root.glob("jax-env/**/placeholder"))
    assert Path(seen(project)["LD_LIBRARY_PATH"].split(":")[-1], "real").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": "7.13.0"}, "wheel-unresolvable"), ({"extra": "device-gfx9999"}, "unknown-extra")],
)
def test_a_set_that_does_not_resolve_is_a_result(project, amd, change, cause):
    session(project, amd.url, **change)
    run(project, 1)
    assert project.statuses() == {"install": "fail", "link": "skipped", "script": "skipped"}
    assert project.stage("install").cause == cause
    project.run("sets", "--resolve", "s", status=1)


@pytest.mark.parametrize(
    "answer",
    [
        lambda path: (403, b"Forbidden"),
        lambda path: (200, b'<a href="/login">Sign in</a>'),
        lambda path: (503, b"Busy"),
        lambda path: (403, b"Forbidden") if path.startswith("/files/") else None,
    ],
    ids=["refusing proxy", "login page", "server error", "files refused"],
)
@pytest.mark.parametrize("which", ["amd", "pypi"])
def test_an_index_that_cannot_be_reached_is_no_result(project, amd, pypi, which, answer):
    session(project, amd.url)
    {"amd": amd, "pypi": pypi}[which].override = answer
    assert "cannot be reached" in run(project, 3, UV_HTTP_RETRIES="0").stderr
    assert not (project.root / "results").exists()


def test_a_closed_port_is_no_result(project):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        session(project, f"http://127.0.0.1:{ours.getsockname()[1]}/")
        assert "cannot be reached" in run(project, 3, UV_HTTP_RETRIES="0").stderr


def test_an_expired_nightly_says_so(project, amd):
    session(project, amd.url, f"7.14.0a{date(2026, 6, 8) - timedelta(200):%Y%m%d}")
    assert "has expired" in run(project, 3).stderr
    assert project.records() == []


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (lambda root: (root / "sys").rename(root / "gone"), "no AMD GPU"),
        (lambda root: amd_gpu(root, 110000), "this machine has gfx1100"),
        (lambda root: (root / "dev/kfd").unlink(), "render,video"),
        (lambda root: amd_gpu(root, used=96 * GIB), "other programs hold"),
    ],
)
def test_a_machine_that_cannot_judge_downloads_nothing(project, amd, pypi, machine, message):
    session(project, amd.url)
    machine(project.sysroot)
    assert message in run(project, 3).stderr
    assert amd.requests == pypi.requests == project.records() == []
    project.run("run", "s", "--no-gpu", status=0)


def test_the_sets_gpu_is_chosen_among_two(project, amd):
    amd_gpu(project.sysroot, 120001, node=1, vram=16 * GIB)
    amd_gpu(project.sysroot, node=2)
    session(project, amd.url)
    run(project, 0)
    assert seen(project)["ROCR_VISIBLE_DEVICES"] == "1"
    assert "puts another GPU first" in run(project, 3, HIP_VISIBLE_DEVICES="0").stderr


def test_another_python_is_a_variant_and_a_missing_one_is_no_result(project):
    path = project.session("s", ["jax"])
    path.write_text(path.read_text().replace(PYTHON, "3.78"))
    refused = run(project, 3, UV_PYTHON_DOWNLOADS="never").stderr
    assert "Python 3.78 is not installed" in refused
    assert "uv python install 3.78" in refused
    assert project.records() == []
    project.run("run", "s", "--script", "show.py", "--python", PYTHON, status=0)
    assert project.records()[0].record.variant == f"Python {PYTHON}"


def test_a_set_for_a_system_rocm_needs_one(project):
    project.session("s", ["jax"], 'target = "gfx1151"\nsystem_rocm = true', "rocm")
    assert "none in /opt/rocm" in project.run("run", "s", "--script", "show.py", status=3).stderr
    put(project.sysroot, "opt/rocm/.info/version", "7.2.0")
    project.run("run", "s", "--script", "show.py", status=0)
    assert project.records()[0].record.host.system_rocm == "7.2.0"


@pytest.mark.parametrize(
    ("jax", "rocm", "said"),
    [
        ("0.11.1", "10.1.0", "is not a ROCm 7"),
        ("0.10.2", "7.2.0", "Upgrade to ROCm 7.2.4"),
        ("0.12.0", "7.2.4", "librocm_sysdeps"),
    ],
)
def test_a_system_rocm_that_does_not_fit_downloads_nothing(project, pypi, jax, rocm, said):
    project.copy_session(f"amd-jax{jax}-system-rocm")
    amd_gpu(project.sysroot)
    put(project.sysroot, "opt/rocm/.info/version", rocm)
    assert said in project.run("run", f"gfx1151-jax{jax}-system-rocm", status=3).stderr
    assert pypi.requests == project.records() == []


def test_the_stages_get_a_sets_override_and_the_callers_wsl_setting(project):
    amd_gpu(project.sysroot, 110002)
    project.session("s", ["jax"], 'target = "gfx1102"\nruns_as = "gfx1100"', "rocm")
    callers = {"HSA_ENABLE_DXG_DETECTION": "1", "DEBUG_HIP_DYNAMIC_QUEUES": "0"}
    done = project.run("run", "s", "--script", "show.py", status=0, **callers)
    assert "Ignoring DEBUG_HIP_DYNAMIC_QUEUES from" in done.text
    record = project.records()[0].record
    assert record.gpu.target == "gfx1102"
    for env in (seen(project), record.environment):
        assert (env["HSA_OVERRIDE_GFX_VERSION"], env["HSA_ENABLE_DXG_DETECTION"]) == ("11.0.0", "1")
        assert "DEBUG_HIP_DYNAMIC_QUEUES" not in env


def test_a_sets_own_links_paths_and_imports(project, pypi):
    pypi.add("runtime", "1", {"runtime/lib/libx.so.1.2": "x"})
    rest = 'library_paths = ["runtime/lib"]\n[symlinks]\n"runtime/lib/libx.so.1" = "libx.so.1.2"'
    project.session("s", ["runtime"], rest)
    project.write("show.py", "import os; open(os.environ['LD_LIBRARY_PATH'] + '/libx.so.1')")
    project.run("run", "s", "--script", "show.py", status=0)
    assert project.stage("script").status == "ok"


def test_replay_shows_asks_and_installs_the_exact_packages(project, amd, pypi):
    pypi.add("helper", "1")
    project.session("s", ["helper", "jax", "jaxlib"], '[env]\nLD_PRELOAD = ""')
    run(project, 0)
    pypi.add("helper", "2")
    path = project.records()[0].path
    refused = project.run("replay", path, stdin="", status=2)
    assert "LD_PRELOAD=''" in refused.stdout
    assert "helper==1" in refused.stdout
    assert "That run's script is not replayed" in refused.stdout
    project.run("replay", path, stdin="y\n", status=0)
    assert [stored.record.packages[0].version for stored in project.records()] == ["1", "1"]
    run(project, 0)
    assert project.json("diff", path, "s")["packages"] == {"helper": ["1", "2"]}
    path.write_text(path.read_text().replace('"version": "1"', f'"version": "1 @ {amd.url}x.whl"'))
    assert "not a plain pin" in project.run("replay", path, "--yes", status=2).stderr


def test_a_session_resumes_on_the_same_packages(project, pypi):
    pypi.add("helper", "1")
    project.session("s", ["helper", "jax", "jaxlib"])
    project.write(
        "show.py", "import os, time; os.kill(int(open('pid').read()), 15); time.sleep(60)"
    )
    first = project.start(*project.command("run", "s", "--stages", "link", "--script", "show.py"))
    project.write("pid", str(first.pid))
    assert first.wait(60) == 143
    pypi.add("helper", "2")
    project.write(
        "show.py", "from importlib.metadata import version; assert version('helper') == '1'"
    )
    project.run("run", "s", "--script", "show.py", "--resume", status=0)
    assert (len(project.records()), project.records()[0].record.set.python) == (1, PYTHON)


@pytest.mark.parametrize("page", ["/jax-rocm7-pjrt/", "/jaxlib/"])
@pytest.mark.parametrize("nth", [1, 2], ids=["while resolving", "while installing"])
def test_one_stray_403_is_got_over(project, amd, pypi, page, nth):
    session(project, amd.url)
    index = amd if "rocm" in page else pypi
    index.override = lambda path: (
        (403, b"Forbidden") if path == page and index.requests.count(page) == nth else None
    )
    project.run("run", "s", "--stages", "link", status=0)
    assert index.requests.count(page) > nth
    assert project.stage("install").status == "ok"


@pytest.mark.parametrize(
    ("packages", "status"),
    [
        (["jax==0.11.1"], 3),
        (["jax>=0.11"], 3),
        (["jax", "newcomer"], 3),
        (["wants-more"], 3),
        (["jax==0.9.1"], 1),
        (["jax==0.9.0", "wants-newest"], 1),
    ],
    ids=["newer pin", "newer range", "new package", "a dependency", "never existed", "a conflict"],
)
def test_what_a_stale_mirror_lacks_is_no_result(project, pypi, packages, status):
    pypi.add("jax", "0.9.0")
    pypi.add("wants-more", "1", requires=["jax>=0.11"])
    pypi.add("wants-newest", "1", requires=["jax==0.9.2"])
    project.session("s", packages)
    assert ("your mirror" in run(project, status).stderr) == (status == 3)
    assert len(project.records()) == (status == 1)
