"""Which repair is chosen, for venvs that are only described."""

from pathlib import Path

import pytest

from support.machines import put
from support.records import HEALTHY, matrix_of, record, stage, wheel_set
from wheelproof.evidence.matrix import collate
from wheelproof.host.model import Gpu, Host
from wheelproof.investigating.repairing.case import Case, is_for_another_vendor
from wheelproof.investigating.repairing.nearest import nearest_set
from wheelproof.investigating.repairing.repairs import repair_for
from wheelproof.records import store
from wheelproof.sets.model import Index, Package
from wheelproof.sets.venv import Venv, unmet_behind
from wheelproof.stages import JAX

HOST = Host(system="Linux", gpus=[Gpu(vendor="amd", name="GPU", target="gfx1151")])


def pins(version, plugin="jax-rocm7"):
    return dict.fromkeys(["jax", "jaxlib", f"{plugin}-plugin", f"{plugin}-pjrt"], version)


def named(version, **fields):
    packages = [f"{name}=={version}" for name in pins(version)]
    return wheel_set(f"gfx1151-{version}", packages=[*packages, "playground==1"], **fields)


@pytest.fixture
def venv(tmp_path):
    (tmp_path / "pyvenv.cfg").touch()

    def describe(packages, python="3.12.1"):
        return Venv(
            tmp_path / "bin/python", python, [tmp_path], frozenset(), {**packages, "pip": "1"}
        )

    return describe


def nearest(venv, sets, records=(), failed=None, host=HOST, **more):
    rows = matrix_of(*records).rows
    return nearest_set(venv, JAX, "gfx1151", failed, host=host, sets=sets, rows=rows, **more)


def repair(venv, failure, near=None, host=HOST):
    return repair_for(Case(venv, "rocm", {}, host, failure, [], near))


def test_the_nearest_good_set_is_the_most_similar_that_works(venv):
    old, middle, new, untried = sets = [named(v) for v in ("0.9", "0.11", "0.12", "0.13")]
    runs = [record(set=each) for each in (middle, new)]
    runs.append(record(set=old, stages=HEALTHY | {"matmul": "fail"}))
    found = nearest(venv(pins("0.11") | {"jax": "0.9"}), sets, runs)
    assert (found.wheel_set, found.evidence) == (middle, "which works on gfx1151")
    assert list(map(str, found.differences)) == ["jax: 0.9 here, 0.11 in the set"]
    assert nearest(venv(pins("0.9")), sets, runs).wheel_set in (middle, new)
    assert "none is known to work" in nearest(venv(pins("0.9")), [untried]).evidence


def test_a_set_that_fails_the_same_stage_or_needs_a_missing_rocm_is_not_offered(venv):
    same, other, on_system = named("0.11"), named("0.12"), named("0.13", system_rocm=True)
    runs = [record(set=same, stages=HEALTHY | {"ppo": "fault"}), record(set=other)]
    runs.append(record(set=on_system, stages=HEALTHY | {"ppo": "ok"}))
    found = nearest(venv(pins("0.11")), [same, other, on_system], runs, "ppo")
    assert found.wheel_set == other
    assert found.evidence.endswith("has no result for ppo")


def test_a_suspected_package_is_compared_although_the_set_does_not_pin_it(venv):
    good, mine = named("0.11"), venv(pins("0.11") | {"brax": "1"})
    runs = [record(set=good, packages=[Package("brax", "2", "pypi")])]
    assert nearest(mine, [good], runs).differences == []
    (difference,) = nearest(mine, [good], runs, suspects={"brax"}).differences
    assert str(difference) == "brax: 1 here, 2 in the set"


def test_a_suspected_package_that_no_page_shows_is_compared_too(venv, tmp_path):
    good, mine = named("0.11"), venv(pins("0.11") | {"numpy": "1"})
    store.write(tmp_path / "run.json", record(set=good, packages=[Package("numpy", "2", "pypi")]))
    known = {
        "host": HOST,
        "sets": [good],
        "rows": collate([store.read(tmp_path / "run.json")]).rows,
    }
    (difference,) = nearest_set(mine, JAX, "gfx1151", None, suspects={"numpy"}, **known).differences
    assert str(difference) == "numpy: 1 here, 2 in the set"


def test_old_evidence_does_not_vouch_for_an_edited_set(venv):
    run = record(set=named("0.11"))
    edited = named("0.11", env={"A": "1"})
    found = nearest(venv(pins("0.9")), [edited], [run])
    assert found is None or "none is known" in found.evidence


@pytest.mark.parametrize(
    ("more", "system_rocm", "removed"),
    [({"rocm-sdk-core": "10.1.0"}, "7.2", "jax-rocm7"), ({}, "7.2", "jax-rocm10")],
)
def test_of_two_plugins_the_one_for_the_rocm_at_hand_stays(venv, more, system_rocm, removed):
    both = venv(pins("0.11") | pins("0.11", "jax-rocm10") | more)
    host = Host(system="Linux", system_rocm=system_rocm)
    (command,) = repair(both, stage("link", "fail", cause="version-mismatch"), host=host).commands
    assert command.endswith(f"uninstall --yes {removed}-plugin {removed}-pjrt")


def test_a_move_installs_no_simulator_that_the_venv_lacks_and_sets_the_variables(venv):
    mine = venv(pins("0.9", "jax-rocm60"))
    near = nearest(mine, [named("0.11", env={"XLA_FLAGS": "b c"})])
    remove, install, export = repair(mine, stage("matmul", "fail"), near).commands
    assert remove.endswith("jax-rocm60-plugin jax-rocm60-pjrt")
    assert ("jaxlib==0.11" in install, "playground" in install) == (True, False)
    assert export == "export XLA_FLAGS='b c'"


@pytest.mark.parametrize(
    ("python", "fields"), [("3.10.4", {}), ("3.12.1", {"library_paths": ["lib"]})]
)
def test_what_cannot_be_mended_in_place_gets_a_new_venv(venv, python, fields):
    mine = venv(pins("0.9"), python)
    found = repair(mine, stage("matmul", "fail"), nearest(mine, [named("0.11", **fields)]))
    assert found.commands == [f"wheelproof install gfx1151-0.11 --venv {found.new_venv}"]
    assert not Path(found.new_venv).exists()


def test_an_indexs_packages_never_come_by_name(venv):
    mine = venv(pins("0.11"))
    with_rocm = named("0.11", index=[Index("http://127.0.0.1/", ["rocm==7"])])
    failure = stage("link", "fail", cause="missing-library")
    export, install = repair(mine, failure, nearest(mine, [with_rocm])).commands
    assert export.startswith("wheelproof export gfx1151-0.11 --format requirements |")
    assert ("rocm==" in install, "playground" in install) == (False, False)
    assert not export.endswith("/requirements.txt")  # The venv may be the project's folder.


@pytest.mark.parametrize(("platform", "cause"), [("rocm", "unknown"), ("cpu", "missing-library")])
def test_no_plugin_is_removed_for_a_failure_that_is_not_the_plugins(venv, platform, cause):
    both = venv(pins("0.11") | pins("0.11", "jax-cuda13"))
    failure = stage("script", "fail", cause=cause)
    assert repair_for(Case(both, platform, {}, HOST, failure, [], None)) is None


def test_a_card_whose_driver_is_not_loaded_keeps_its_plugin(venv, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    put(tmp_path, "jax_plugins/xla_cuda13/xla_cuda_plugin.so")
    assert is_for_another_vendor(venv({}), HOST)
    put(tmp_path, "sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de")
    put(tmp_path, "sys/bus/pci/devices/0000:01:00.0/class", "0x030000")
    assert not is_for_another_vendor(venv({}), HOST)


@pytest.mark.parametrize(
    "failure",
    [
        stage("script", "fail", cause="unknown"),
        stage("script", "fail", cause="missing-module"),
        stage("script", "timeout", cause="hang"),
        stage("devices", "fail", cause="unknown-xla-flag"),
        stage("matmul", "fail", cause="host-segfault", cure="command-buffers-off"),
    ],
)
def test_no_wheels_are_changed_for_a_failure_that_is_not_theirs(venv, failure):
    mine = venv(pins("0.12"))
    assert repair(mine, failure, nearest(mine, [named("0.11")])) is None


def test_an_old_plugin_beside_rocms_wheels_only_needs_rocm_run(venv):
    mine = venv(pins("0.9.2") | {"rocm-sdk-core": "7.13.0"})
    found = repair(mine, stage("link", "fail", cause="missing-library"))
    assert (found.needs_rocm_run, found.commands) == (True, [])


@pytest.mark.parametrize(
    ("error", "module", "where", "is_blamed"),
    [
        ("SystemError: x", "a", "<module>", True),
        ("AttributeError: x", "a", "f", True),
        ("TypeError: shapes differ", "a", "f", False),
        ("AttributeError: x", "other", "<module>", False),
        ('  File "/me/train.py", line 2, in step\nAttributeError: x', "a", "jit", False),
    ],
)
def test_an_unmet_requirement_is_blamed_only_where_the_error_arose(
    venv, tmp_path, error, module, where, is_blamed
):
    needs = [
        "b>=2",
        "c; extra == 'x'",
        "d; python_version < '3.11'",
        "not valid!",
        "e; os_name ~= 'x'",
    ]
    info = tmp_path / "a-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("\nRequires-Dist: ".join(["Name: a\nVersion: 1", *needs]))
    (info / "RECORD").write_text("a.py,,\n")
    (tmp_path / "a.py").touch()
    (tmp_path / "old-1.dist-info").mkdir()
    (tmp_path / "old-1.dist-info/METADATA").write_bytes(b"Name: old\nVersion: 1\nAuthor: \xe9")
    log = f'  File "/v/site-packages/{module}.py", line 1, in {where}\n{error}'
    unmet = unmet_behind(error, log, venv({"a": "1", "b": "1"}))
    assert list(map(str, unmet)) == ["a 1 needs b>=2, but 1 is installed"] * is_blamed
