"""What `export --into` makes of a pyproject.toml, before uv sees it."""

import re
import tomllib

import pytest
from msgspec.structs import replace

from wheelproof.errors import BadInput
from wheelproof.sets.installing.editing import BOM, edited
from wheelproof.sets.installing.merging import Entries, merge
from wheelproof.sets.model import Index, WheelSet

URL = "https://amd.example/whl/"
LINUX = " ; sys_platform == 'linux'"
DEFAULTS = "wheelproof-defaults==0+local"
HEAD = '[project]\nname = "robot"\nversion = "1"\n'
CPU = WheelSet(name="cpu", platform="cpu", python="3.13", packages=["jax==2"])


def rocm(url=URL):
    packages, index = ["jax==1", "jax-rocm7-pjrt==1"], Index(url, ["rocm[libraries]==7"])
    return WheelSet(name="rocm", platform="rocm", python="3.12", packages=packages, index=[index])


class File:
    def __init__(self, text):
        self.text, self.entries = text, Entries()

    @property
    def table(self):
        return tomllib.loads(self.text.removeprefix(BOM))

    def add(self, wheel_set):
        merged, self.entries = merge(self.table, self.entries, wheel_set)
        self.text = edited(self.text, merged)
        return self


LAYOUTS = {
    "bare": HEAD.rstrip(),
    "one line": HEAD + 'dependencies = ["tqdm"]  # one\n',
    "comments": f"# one\n{HEAD}"
    + "dependencies = [\n  # two\n  ' tqdm',  # three\n  'a'  # four, 'b'\n  # five\n]\n",
    "other tools": HEAD + "\n# one\n[tool.ruff]\na = 1\n\n# two\n[build-system]\n[tool.mypy]\n",
    "uv's tables": HEAD
    + '[[tool.uv.index]]\nname = "wheelproof-1"\nurl = "https://a.example"  # one\n\n'
    + '# two\n[tool.ruff]\n[tool.uv.sources]\na = { index = "wheelproof-1" }\n\n# three\n[other]\n',
    "inline": HEAD
    + '[tool.uv]\nindex = [{ url = "https://a.example" }]  # one\n'
    + 'sources = { a = { path = "a" } }\n',
    "dotted": HEAD + '[tool.uv]\nsources.a = { path = "a" }  # one\npackage = false\n',
    "a table for a source": HEAD + '[tool.uv.sources.a]\npath = "a"  # one\n',
}


@pytest.mark.parametrize("saved", [str, lambda text: BOM + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sets_come_and_go_and_the_rest_of_the_file_stays(layout, saved):
    original = saved(LAYOUTS[layout])
    file = File(original)
    own = file.table["project"].get("dependencies", [])
    file.add(rocm())
    pins = ["jax==1", f"jax-rocm7-pjrt==1{LINUX}", f"rocm[libraries]==7{LINUX}", DEFAULTS]
    assert file.table["project"]["dependencies"] == own + pins
    uv = file.table["tool"]["uv"]
    assert uv["index"][-1] == {"name": uv["sources"]["rocm"]["index"], "url": URL, "explicit": True}
    assert len({index.get("name") for index in uv["index"]}) == len(uv["index"])
    assert file.text == file.add(rocm()).text

    assert URL not in file.add(rocm("https://other.example/")).text
    assert file.add(CPU).table == File(original).add(CPU).table
    assert re.findall(r"# \w+", file.text) == re.findall(r"# \w+", original)
    assert file.text.startswith(original[:5])
    assert file.text.count("\r\n") == (file.text.count("\n") if "\r" in original else 0)


def test_what_the_user_wrote_after_wheelproofs_index_outlives_it():
    file = File(HEAD).add(rocm())
    file.text = file.text.replace('"jax==1",', '"jax==1",  # mine') + "\n# Lint\n[tool.ruff]\n"
    assert "\n# Lint\n[tool.ruff]\n" in file.add(CPU).text
    assert '"jax==2",  # mine' in file.text
    assert "index" not in file.text


def test_moving_back_leaves_no_pin_behind_and_each_comment_on_its_line():
    file = File(HEAD).add(replace(CPU, python="3.12")).add(rocm())
    file.text = file.text.replace('"jax==1",', '"jax==1",\n    "jax==2",  # mine')
    assert file.add(CPU).table["project"]["dependencies"] == ["jax==2", DEFAULTS]
    assert '"jax==2",  # mine' in file.text


def test_a_pin_that_the_user_wrote_or_changed_is_never_replaced():
    had_it = File(HEAD + 'dependencies = ["JAX == 1"]').add(rocm())
    assert "jax==1" not in had_it.text
    assert had_it.add(CPU).table["project"]["dependencies"] == ["JAX == 1", DEFAULTS, "jax==2"]
    changed = File(HEAD).add(rocm())
    changed.text = changed.text.replace("jax==1", "jax==1.5")
    assert changed.add(CPU).table["project"]["dependencies"] == ["jax==1.5", DEFAULTS, "jax==2"]


def test_the_users_index_of_the_same_address_is_used_and_kept():
    own = f'[[tool.uv.index]]\nname = "amd"\nurl = "{URL.rstrip("/")}"\n'
    file = File(HEAD + own).add(rocm())
    assert file.table["tool"]["uv"]["sources"]["rocm"] == {"index": "amd"}
    assert own in file.add(CPU).text


def test_wheelproofs_index_stays_while_a_source_of_the_users_needs_it():
    file = File(HEAD).add(rocm())
    file.text = file.text.replace("sources]\n", 'sources]\ntorch = { index = "wheelproof-1" }\n')
    uv = file.add(rocm("https://other.example/")).table["tool"]["uv"]
    urls = {index["name"]: index["url"] for index in uv["index"]}
    assert urls == {"wheelproof-1": URL, uv["sources"]["rocm"]["index"]: "https://other.example/"}


@pytest.mark.parametrize("source", ['JAX = { path = "jax" }', 'rocm = { index = "mine" }'])
def test_another_source_for_a_package_of_the_set_is_a_conflict(source):
    index = '[[tool.uv.index]]\nname = "mine"\nurl = "https://a.example"\n'
    with pytest.raises(BadInput, match=f"takes {source.split()[0]} from elsewhere"):
        File(f"{HEAD}{index}[tool.uv.sources]\n{source}").add(rocm())


@pytest.mark.parametrize(
    ("own", "narrowed"),
    [(">=3.10", "==3.12.*"), (">=3.12.3,<4", "==3.12.*,>=3.12.3"), (">=3.12, <3.13",) * 2],
)
def test_requires_python_is_narrowed_and_never_widened(own, narrowed):
    file = File(f'{HEAD}requires-python = "{own}"').add(rocm())
    assert file.table["project"]["requires-python"] == narrowed
    if own == narrowed:
        with pytest.raises(BadInput, match=r"is for Python 3\.13"):
            file.add(CPU)
    else:
        assert file.add(CPU).table["project"]["requires-python"] == "==3.13.*"


def test_a_layout_that_cannot_be_edited_is_refused():
    with pytest.raises(BadInput, match="cannot be edited safely"):
        File(HEAD + "[tool]\nuv = { package = false }").add(CPU)
