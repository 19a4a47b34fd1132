import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruff import find_ruff_bin

from support.records import (
    HEALTHY,
    cell,
    matrix_of,
    matrix_page,
    record,
    site_page,
    stage,
    wheel_set,
)
from wheelproof.cli.loading import Evidence
from wheelproof.host.model import Host
from wheelproof.pages import markdown, markup
from wheelproof.pages.reproducer import reproducer
from wheelproof.pages.rows import RowView, machines_differ
from wheelproof.pages.words import caveats
from wheelproof.records.model import Source, Throughput
from wheelproof.running.jobs import SELECTABLE
from wheelproof.sets.installing.commands import install_commands


def page(*records, sets=()):
    evidence = Evidence(list(sets), matrix_of(*records))
    return matrix_page(evidence.matrix, evidence.sets)


def only_cell(group, *records):
    (row,) = matrix_of(*records).rows
    return cell(row, group)


def test_machines_that_disagree_are_counted_and_told_apart():
    records = [record(machine=name) for name in "abc"]
    records.append(record(stages=HEALTHY | {"mjx_step": "fault"}, machine="d", firmware="0x80"))
    assert only_cell("MJX", *records).text == "ok on 3 of 4 machines"
    assert machines_differ(matrix_of(*records).rows[0].stages["mjx_step"]) == [
        "MES firmware is 0x8b where it passes, 0x80 where it fails"
    ]


def test_a_machine_counts_once_and_a_partial_run_erases_nothing():
    records = [record(), record(stages={"matmul": "fail", "mjx_step": "skipped"})]
    assert (only_cell("Math", *records).text, only_cell("MJX", *records).text) == ("fail", "ok")


def test_intermittent_failures_stay_visible():
    earlier = only_cell("Math", record(stages={"matmul": "timeout"}), record())
    assert (earlier.tone, earlier.note) == ("caution", "failed in an earlier run, matmul")
    repeated = only_cell(
        "Math", record(stages=[stage("matmul", "timeout", tries=["ok", "timeout", "ok"])])
    )
    assert (repeated.tone, repeated.note.startswith("1 of 3 tries")) == ("bad", True)


def test_a_workaround_is_never_a_plain_ok():
    found = only_cell("Math", record(stages=[stage("loops", "fail", cure="command-buffers-off")]))
    assert (found.tone, found.text) == ("caution", "ok with command buffers off")


def test_a_changed_set_a_report_and_a_link_check_get_their_own_rows():
    others = [
        record(set=wheel_set(env={"XLA_FLAGS": "--x"}), variant="XLA_FLAGS set"),
        record(kind="reported", source=Source(credit="A. Tester")),
        record(kind="link-only", stages={"link": "ok"}, gpu=None),
    ]
    text = page(record(), *others)
    assert len(matrix_of(record(), *others).rows) == 4
    for mark in ("**reported**", "Reported by A. Tester", "link only, no GPU", "✅ links"):
        assert mark in text


RECORDS = [record(f"s{n % 3}", {"matmul": ("ok", "fail")[n % 2]}, f"m{n % 4}") for n in range(12)]
RECORDS += [record(set=wheel_set("cpu-a", platform="cpu", target=None), gpu=None)]
RECORDS += [record(set=wheel_set("gfx1100-a", target="gfx1100"))]


@settings(max_examples=20)
@given(st.permutations(RECORDS))
def test_the_same_records_give_the_same_bytes(records):
    text = page(*records)
    assert text == page(*RECORDS)
    assert text.index("## gfx1151") < text.index("## gfx1100") < text.index("## CPU")


@given(st.text(alphabet="ab _*`|[]()<>&!#\\~\n:/-", min_size=1, max_size=20))
def test_escaped_text_renders_as_itself_in_one_cell(text):
    source = markup.table(["h"], [[markup.escape(text)]])
    cells = [
        t
        for t in MarkdownIt().enable(["table", "strikethrough"]).parse(source)
        if t.type == "inline"
    ]
    assert len(cells) == 2
    assert {child.type for child in cells[1].children} <= {"text"}
    assert "".join(child.content for child in cells[1].children) == " ".join(text.split())


def test_escape_codes_in_two_fields_cannot_unquote_a_command():
    env = {"HIP_PATH": "\x1b]", "XLA_FLAGS": "; touch pwned", "ROCM_PATH": "\x07\x1b["}
    odd = wheel_set(env=env)
    commands = markup.fenced(install_commands(odd)).strip("`")
    assert "XLA_FLAGS=; touch pwned" in shlex.split(commands)


def test_commands_come_from_session_files_and_never_from_records():
    source = Source(credit="A. Stranger", install=["--index", "https://stranger.invalid/", "jax"])
    reported = record(kind="reported", source=source)
    changed = record(set=wheel_set(env={"PROMPT_COMMAND": "id"}), stages={"matmul": "fail"})
    changed.stage("matmul").cause = "of-a-later-version"
    changed.stage("matmul").fix = "Run `sh stranger.sh`."
    evidence = Evidence([wheel_set()], matrix_of(reported, changed))
    for render in (matrix_page, site_page):
        text = render(evidence.matrix, evidence.sets)
        assert "scripts/run invoke install gfx1151-a --venv jax-env" in text
        assert "No session file defines the set as it ran" in text
        assert "Run sh stranger.sh." in text
        assert "stranger.invalid" not in text
        assert "PROMPT_COMMAND" not in text


def test_the_recommended_row_comes_first_with_the_outlook_for_training():
    sets = [wheel_set("gfx1151-a"), wheel_set("gfx1151-b", packages=["jax==2"])]
    stages = {"devices": "ok", "matmul": "fail", "ppo": "fault"}
    broken = [record(set=sets[0], stages=stages, machine=name) for name in "ab"]
    text = page(*broken, record(set=sets[1], stages=HEALTHY | {"loops": "fail"}), sets=sets)
    first, second = [line for line in text.splitlines() if "[gfx1151-" in line and "|" in line]
    assert first.startswith("| ⭐ **[gfx1151-b]")
    assert second.startswith("| [gfx1151-a]")
    assert "- ⚠️ MJX training has failed on gfx1151" in text
    assert "- ⚠️ With this set: loops: fail (wrong-result)." in text
    best, avoided = text.split("\n### ")[1:]
    assert "no success on a GPU is known.\n\n```sh" in best
    assert "**Avoid this set**: matmul: fail (wrong-result). Use [gfx1151-b]" in avoided
    assert "```" not in avoided


def test_a_benchmark_names_its_machine_and_keeps_its_caveats():
    speed = Throughput(workload="step", env="Op3Joystick", on="1 CPU device", median=1234)
    source = Source(credit="A. Tester", note="The machine was busy.")
    host = Host(system="Linux", cpu="Test CPU", cores=4)
    text = page(record(kind="reported", source=source, host=host, throughput=[speed]))
    assert "on Test CPU, 4 cores, Test GPU, **reported**. The machine was busy." in text


def test_a_long_matrix_is_cut_and_says_so():
    text = page(*(record(f"s{n}") for n in range(markdown.MAX_ROWS + 7)))
    assert text.count("\n### ") == markdown.MAX_ROWS
    assert "left out: 7" in text


def test_check_fails_only_while_the_files_are_stale(project):
    project.write("noxfile.py", "")
    readme = project.write(
        "README.md", "Before\n<!-- matrix:start -->\n<!-- matrix:end -->\nAfter\n"
    )
    project.keep(record())
    project.run("matrix", "--check", status=1)
    assert not (project.root / "MATRIX.md").exists()
    project.run("matrix", status=0)
    project.run("matrix", "--check", status=0)
    assert readme.read_text().startswith("Before")
    assert "(Strix Halo)](MATRIX.md#gfx1151)" in readme.read_text()


def test_every_reproducer_defines_the_names_that_it_uses(tmp_path):
    for name in (name for name, known in SELECTABLE.items() if not known.has_cases):
        source = reproducer(name, "rocm", "gfx1151", {})
        assert "wheelproof" not in source
        (tmp_path / f"{name}.py").write_text(source)
    command = [find_ruff_bin(), "check", "--isolated", "--no-cache", "--select=F821,F811", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("link", "text"), [("ok", "links"), ("skipped", "installs")])
def test_a_link_check_says_only_what_it_showed(link, text):
    checked = record(kind="link-only", stages={"install": "ok", "link": link}, gpu=None)
    assert only_cell("Load", checked).text == text
    assert caveats(checked)[0].endswith(f"{text}.")


def test_only_published_stages_get_columns_and_unknown_ones_come_last():
    stages = {"theirs": "ok", "script": "fail", "ppo": "ok", "matmul": "ok"}
    assert list(RowView(*matrix_of(record(stages=stages)).rows).columns) == ["Math", "PPO", "Other"]


def test_a_condition_of_a_result_is_shown():
    passing = record()
    passing.stage("mjx_step").details |= {"meshes": "stand-in", "other": "ignored"}
    assert only_cell("MJX", passing).note == "2 of 3 stages tested, stand-in meshes"
    assert caveats(passing)[0] == "MJX ran with stand-in meshes."
