"""What the answer says, and that every output gives the same one."""

import html
import json
import re
import shutil
import textwrap
from datetime import UTC, datetime

import pytest

from support.advice import emulated, record, session_file, wheel_set
from support.machines import put
from support.project import CHECKOUT
from support.records import HEALTHY, matrix_of, matrix_page, site_page, stage, view
from wheelproof.cli.commands import recommend as command
from wheelproof.cli.loading import Evidence
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.matrix import collate
from wheelproof.host.hardware import hardware
from wheelproof.pages import markdown, site
from wheelproof.pages.answer import Answer
from wheelproof.pages.proof import Proof
from wheelproof.records import store
from wheelproof.records.model import Source
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}
SETS = [wheel_set("a", preferred=True), wheel_set("b")]


def answer(*records, sets=SETS, needs=()):
    return Answer(recommend("gfx1151", matrix_of(*records).rows, sets, needs))


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """The shipped sets, and the results up to a fixed time: a later record must break no test."""
    root = tmp_path_factory.mktemp("shipped")
    (root / "sessions").symlink_to(CHECKOUT / "sessions")
    shutil.copytree(CHECKOUT / "results", root / "results")
    for path in store.record_paths([root / "results"]):
        if store.read(path).record.started > datetime(2027, 1, 1, 7, 30, tzinfo=UTC):
            path.unlink()
    return root


@pytest.fixture(scope="module")
def evidence(shipped):
    matrix = collate(store.read_all([shipped / "results"], []))
    return Evidence(load_all(Workspace(shipped))[0], matrix)


@pytest.fixture
def say(shipped, evidence, monkeypatch, tmp_path, capsys):
    """`recommend`, on a machine with no GPU and no ROCm."""
    monkeypatch.setenv("WHEELPROOF_ROOT", str(shipped))
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    monkeypatch.setattr(command, "gather", lambda: evidence)

    def say(*words):
        args = build_parser(COMMANDS["recommend"], "recommend").parse_args(words)
        command.run(args, Terminal(json=args.json))
        return capsys.readouterr().out

    return say


@pytest.fixture(scope="module")
def pages(evidence):
    shown = view(evidence.matrix, evidence.sets)
    page = site.page(shown, None, site.LinkedFiles())
    return markdown.headline(shown), markdown.matrix_page(shown), page


def four_outputs(target, say, pages):
    """What the terminal, the README, MATRIX.md and the site each say to someone who would train."""
    readme, matrix, page = pages
    terminal = say("--target", target, "--need", "ppo").partition("\nAvoid")[0]
    (line,) = re.findall(rf"\|.*MATRIX.md#{target}\).*", readme)
    section = re.split(r"\nAvoid |\n\| Set|\n<a id", matrix.partition(f'<a id="{target}"></a>')[2])[
        0
    ]
    card = re.search(f'<article class="card" data-target="{target}".*?</article>', page, re.S)[0]
    return terminal, line, section, html.unescape(card.partition("<h4>Avoid")[0])


@pytest.mark.parametrize("target", hardware().common)
def test_four_outputs_give_one_answer(target, say, pages):
    outputs = four_outputs(target, say, pages)
    name = re.search(r"(?:install|try) (\S+)\n", outputs[0])[1]
    proofs = re.findall(r"(?:Simulation|Training): +([^(\n]*[^ (\n])", outputs[0])
    assert len(proofs) == 2
    for text in outputs:
        assert re.search(rf"install {re.escape(name)} --venv|`{re.escape(name)}`", text)
        assert re.search(".*".join(proofs), text, re.S)
    assert name in say("--target", target).partition("\n")[0]


def test_what_to_install_to_train_at_2048_environments_on_a_strix_halo(say, pages):
    for text in four_outputs("gfx1151", say, pages):
        assert "gfx1151-jax0.11.1" in text
        assert re.search("passes in emulation.*at 128 and 2,048 environments", text)
        assert re.search("training (is reported to )?crash", text)
    avoided = say("--target", "gfx1151", "--need", "ppo", "--details").partition("\nAvoid")[2]
    assert "gfx1151-jax0.11.0-system-rocm" in avoided
    assert "jax0.11.1" not in avoided


@pytest.mark.parametrize("card", ["RX 7800 XT", "Radeon 890M", "Radeon 780M", "RX 7900 XTX"])
def test_a_common_radeon_gets_first_hand_evidence_of_a_set_that_brings_its_rocm(card, say):
    said = say("--target", card)
    assert re.search(r"Evidence: +\d+ stages in emulation", said)
    assert "It needs a system ROCm" not in said


@pytest.mark.parametrize("rocm", [None, "7.14.0"])
def test_no_answer_has_the_wrong_product_that_a_flag_cures(rocm, say, evidence, tmp_path):
    if rocm:
        put(tmp_path, "opt/rocm/core/.info/version", rocm)
    offered = set()
    for target in hardware().common:
        said = json.loads(say("--target", target, "--json"))
        offered |= {said["answer"]["set"], *said["otherwise"].values()}
    sets = [each for each in evidence.sets if each.name in offered and "jax0.12.0" in each.name]
    assert sets
    for each in sets:
        assert re.search("(gemm_fusion_v2|triton_gemm)=false", each.env["XLA_FLAGS"]), each.name


@pytest.mark.parametrize(
    ("rocm", "name"), [("10.1.0", "jax0.11.1-rocm10.1.0"), ("10.2.0", "jax0.11.2-rocm10.2.0")]
)
def test_a_system_rocm_gets_the_set_that_is_built_for_it(rocm, name, say, tmp_path):
    put(tmp_path, "opt/rocm/core/.info/version", rocm)
    said = say("--target", "gfx1201")
    assert f"gfx1201-{name}-system" in said.partition("\n")[0]
    assert "/opt/rocm has" not in said


def test_a_rocm_at_hand_does_not_bring_up_a_set_that_sorts_wrongly(say, tmp_path):
    put(tmp_path, "opt/rocm/.info/version", "7.2.4")
    said = say("--target", "gfx1201")
    assert "gfx1201-jax0.11.2-rocm10.2.0-system" in said.partition("\n")[0]
    assert "not tested (reported only with a patched Brax)" in said


def test_a_system_rocm_that_is_too_old_for_the_answer_is_told_what_to_upgrade_to(say, tmp_path):
    put(tmp_path, "opt/rocm/core/.info/version", "10.0.0")
    assert "Upgrade to ROCm 10.2." in " ".join(say("--target", "gfx1201").split())


def test_the_shipped_hazards_are_named_and_the_cpu_gets_the_fewest_defects(say, pages):
    for text in four_outputs("gfx1201", say, pages):
        assert "wrong values in sort" in text
    for text in four_outputs("gfx1102", say, pages):
        assert "a GPU fault in embedding" in text
        assert not re.search(r"worked|\(works", text)
    assert "For CPU, install cpu-jax0.12.2\n" in say("--target", "cpu")


@pytest.mark.parametrize("target", hardware().common)
def test_the_answer_fits_one_screen_and_the_commands_are_a_flag_away(target, say):
    said = say("--target", target, "--need", "ppo")
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in said.splitlines()) < 24
    assert "pip install" not in said


def test_the_short_answer_names_three_sets_to_avoid_and_counts_the_rest(say):
    asked = "--target", "gfx1151", "--need", "ppo"
    avoided = [each["set"] for each in json.loads(say(*asked, "--json"))["avoid"]]
    assert f"for this: {', '.join(avoided[:3])} and {len(avoided) - 3} more\n" in say(*asked)


def test_an_emulated_pass_of_sort_is_not_held_up_against_a_gpus_wrong_sorts(say):
    said = say("--target", "gfx1201", "--need", "ppo")
    assert "including mjx_step, in emulation" in said
    assert "including sort" not in said


def test_the_commands_without_wheelproof_leave_out_nothing_that_training_needs(say):
    said = say("--target", "gfx1151", "--details")
    for part in ("pip install", '"impl": "jax"', "jax.device_put_replicated = "):
        assert part in said


def trained(**details):
    result = stage("ppo_robot", "ok")
    result.details = details
    return [result]


@pytest.mark.parametrize(
    ("records", "proof"),
    [
        ([record("a")], Proof("none", "not tested")),
        ([record("a", trained(), **REPORTED)], Proof("ok", "works on a GPU", "reported")),
        (
            [record("a", trained())],
            Proof("ok", "works on a GPU", "at 128 and 2,048 environments"),
        ),
        (
            [record("a", trained(meshes="stand-in"), **REPORTED)],
            Proof("ok", "works on a GPU", "reported", "stand-in meshes"),
        ),
        ([record("a", {"ppo": "ok"})], Proof("ok", "works on a GPU", "only a cartpole")),
        (
            [record("a", {"ppo": "ok"}), emulated("a", {"ppo_robot": "ok"})],
            Proof("ok", "works on a GPU", "only a cartpole, and a legged robot in emulation"),
        ),
        (
            [
                record("a", {"ppo": "ok", "ppo_robot": "timeout"}),
                emulated("a", {"ppo_robot": "ok"}),
            ],
            Proof("bad", "fails on a GPU", "ppo_robot: wrong-result"),
        ),
    ],
)
def test_how_well_training_is_proven(records, proof):
    assert answer(*records, sets=SETS[:1]).pick.proofs["Training"] == proof


def test_a_newer_thin_run_displaces_no_fuller_one():
    full = record("a", HEALTHY | {"ppo": "ok", "ppo_robot": "ok"})
    thin = [record(name, {"devices": "ok", "matmul": "ok"}) for name in "ab"]
    tables = [markdown.headline(view(matrix_of(*each), SETS)) for each in ([full], [full, *thin])]
    assert tables[0] == tables[1]
    assert tables[0].count("works on a GPU") == 2


def test_where_training_takes_another_set_every_output_says_so():
    records = [record("a", HEALTHY | {"ppo": "fault"}), record("b")]
    assert (answer(*records).pick.name, answer(*records, needs=["ppo"]).pick.name) == ("a", "b")
    matrix = matrix_of(*records)
    assert ", to train | try `b`<br><sub>⚠️ with other sets, training crashed" in markdown.headline(
        view(matrix, SETS)
    )
    assert "- For MJX training: [b]" in matrix_page(matrix, SETS)
    assert re.search("For MJX training: <a [^>]*>b</a>", site_page(matrix, SETS))
    assert "For training, also avoid [a]" in matrix_page(matrix, SETS)
    assert re.search("Avoid this set for training.*?instead</b>: b", site_page(matrix, SETS), re.S)


def test_a_set_is_never_advised_instead_of_itself_or_of_another_frameworks():
    ort = wheel_set("ort", packages=["onnxruntime==1"])
    broken = record(stages={"ort_provider": "fail"}, set=ort)
    page = matrix_page(matrix_of(record("a", HEALTHY | {"ppo": "fault"}), broken), [SETS[0], ort])
    assert (page.count("**Avoid this set"), " instead." in page) == (2, False)


def test_a_hazard_stands_until_a_gpu_has_run_that_stage_with_the_set():
    wrong = record("b", HEALTHY | {"sort": "fail"}, **REPORTED)
    wrong.stage("sort").error = "Run `wheelproof evil` <b>"
    (caution,) = answer(wrong, record("a"), emulated("a", {"sort": "ok"})).cautions
    assert caution.brief == "wrong values in sort"
    assert caution.text.endswith("wrong values in sort. Run wheelproof evil <b>.")
    for page in (matrix_page, site_page):
        assert "evil <b>" not in page(matrix_of(wrong, record("a")), SETS)
    assert answer(wrong, record("a", HEALTHY | {"sort": "ok"})).cautions == []


@pytest.mark.parametrize(("passes", "is_named"), [("2", False), ("1", True)])
def test_a_hazard_ends_once_a_newer_version_has_passed_on_that_gpu(passes, is_named):
    harmed = record(stages={"sort": "fault"}, set=wheel_set("old"))
    passed = record(stages={"sort": "ok"}, set=wheel_set("new", packages=[f"jax=={passes}", "x"]))
    found = answer(harmed, passed, sets=[wheel_set("a", packages=["jax==3"])])
    assert bool(found.cautions) == is_named


def test_a_name_links_to_no_other_sets_row():
    plugin = ["jax==1", "jaxlib==1", "jax-rocm7-plugin==1", "jax-rocm7-pjrt==1"]
    offered = wheel_set("a", packages=plugin, preferred=True)
    tested = wheel_set("b", packages=[*plugin, "x==1"], system_rocm=True)
    matrix, sets = matrix_of(emulated("b", set=tested)), [offered, tested]
    assert "Try a</p>" in site_page(matrix, sets)
    assert re.search(r"\nTry a:.*Evidence: \[\d+ stages in emul", matrix_page(matrix, sets), re.S)


def test_another_gpus_evidence_says_so(pages):
    assert re.search("RX 7600.*in emulation as gfx1100", pages[0])


def test_the_words_of_the_answer_are_needs_and_a_missing_rocm_is_named(say):
    assert say("--target", "gfx1201", "--need", "training", "simulation").count("has none") == 1


def test_a_flaw_is_named_even_if_it_is_not_needed():
    (caution,) = answer(record("a", HEALTHY | {"sort": "fault"}), needs=["mjx"]).cautions
    assert caution.text.startswith("With this set: sort: fault")


def test_the_gravest_flaw_is_named_first_and_the_rest_are_counted():
    cured = [stage(name, "fail", cure="autotuning-off") for name in ("lu", "fft", "loops")]
    run = record("a", [*cured, stage("transformer", "fault")])
    briefs = [each.brief for each in answer(record("a"), run).cautions]
    assert (briefs[0].partition(" (")[0], briefs[3:]) == ("transformer: fault", ["1 lesser flaw"])


def test_a_flag_that_emulation_needed_is_named():
    run = emulated("a", {"matmul": stage("matmul", "fail", cure="autotuning-off")})
    assert answer(run).cautions[0].brief == "matmul needs autotuning off in emulation"


@pytest.mark.parametrize(("variant", "title"), [("K set", "K set"), (None, "as it was defined")])
def test_the_answer_is_never_under_avoid_by_its_own_name(variant, title):
    changed = wheel_set("a", packages=["jax==0"])
    records = record("a"), record(stages={"matmul": "fail"}, set=changed, variant=variant)
    assert answer(*records).avoid[0].title.startswith(f"a ({title}")
    assert "**Avoid this set**: not as its session" in matrix_page(matrix_of(*records), SETS)


def test_a_set_to_avoid_is_not_offered_for_training_either():
    records = record("a", {"sort": "fault"}), emulated("a", HEALTHY | {"ppo_robot": "ok"})
    for needs in ([], ["ppo"]):
        found = answer(*records, needs=needs)
        assert (found.pick.name, found.avoid[0].name, found.otherwise) == ("b", "a", {})


def test_a_set_that_needs_a_system_rocm_says_so_and_names_one_that_does_not():
    on_system = wheel_set("a", packages=["jax==1", "jax-rocm10-plugin==1"], system_rocm=True)
    found = answer(record(set=on_system), sets=[on_system, SETS[1]])
    assert found.cautions[0].text == "It needs a system ROCm 10."
    assert found.otherwise["Without that ROCm"][0].name == "b"


def test_install_repeats_the_warnings(project, pypi):
    for name in ("jax", "only-in-b"):
        pypi.add(name, "1", {})
    a, b = session_file(project, "a"), session_file(project, "b")
    project.keep(record(stages=HEALTHY | {"sort": "fail"}, set=a))
    project.keep(record(stages=HEALTHY | {"mjx_step": "timeout"}, set=b))
    done = project.run("install", "b", "--venv", "b", "--json")
    assert done.stderr.startswith("warning: this is a set to avoid: mjx_step: timeout")
    assert "warning: This is a set to avoid. Use a instead." in done.stderr
    assert "Simulation: fails on a GPU" in done.stderr
    _, flaw, hazard = json.loads(done.stdout)["warnings"]
    assert flaw.startswith("With this set: mjx_step: timeout")
    assert "not ruled out for this set: wrong values in sort" in hazard
