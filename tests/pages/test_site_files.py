"""What `site` writes beside its page, and what it refuses."""

import pytest

from support.records import record
from wheelproof.pages.site_causes import javascript_pattern


def test_only_a_records_own_logs_are_published_and_a_withdrawn_one_goes(project):
    failed = record(stages=dict.fromkeys(["matmul", "loops", "mjx_step"], "fail"))
    for stage in failed.stages:
        stage.attempts[0].log = f"run/{stage.name}.log"
    path = project.keep(failed)
    logs = project.write("results/gfx1151-a/run/matmul.log", "\x1b[31mthe last words").parent
    (logs / "loops.log").symlink_to(project.write("outside.log", "a secret"))
    (logs / "script-1.txt").write_text("a secret")
    (logs / "mjx_step.log").symlink_to("script-1.txt")
    project.run("site", status=0)
    site = project.root / "site"
    texts = {file.name: file.read_text() for file in site.rglob("*") if file.is_file()}
    assert set(texts) == {"index.html", "causes.js", f"{path.name}.txt", "matmul.log.txt"}
    assert texts["matmul.log.txt"] == "the last words"
    assert not any("a secret" in text for text in texts.values())
    path.unlink()
    project.run("site", status=0)
    assert list(site.rglob("*.txt")) == []


def test_the_repository_may_come_from_a_variable_and_holds_no_credentials(project):
    project.run("site", status=0, WHEELPROOF_REPOSITORY="https://forge.invalid/a/b/")
    assert '<a href="https://forge.invalid/a/b">' in (project.root / "site/index.html").read_text()
    for address in ("javascript:alert(1)", "https://me:token@forge.invalid/a/b"):
        error = project.run("site", "--repository", address, status=2).stderr
        assert "--repository: not of the form" in error
        assert "token" not in error


@pytest.mark.parametrize(
    ("python", "javascript"),
    [
        (r"(?P<name>a{,3})\Z", "(?<name>a{0,3})$"),
        (r"\(?P<[(?i)]\++(?!b)", r"\(?P<[(?i)]\++(?!b)"),
        (r"[^]]\S", r"[^\]][^ \t-\r]"),
    ],
)
def test_a_pattern_is_rewritten_for_javascript(python, javascript):
    assert javascript_pattern(python) == javascript


@pytest.mark.parametrize("pattern", ["a++", "(?>a)", "(?s)a", "(?P<a>b)(?P=a)"])
def test_a_pattern_that_javascript_cannot_match_is_refused(pattern):
    with pytest.raises(ValueError, match="JavaScript has no"):
        javascript_pattern(pattern)
