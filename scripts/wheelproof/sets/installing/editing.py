"""Change a pyproject.toml's text, and keep its comments, its order and its line ends."""

import re
import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable

from wheelproof.errors import BadInput
from wheelproof.sets.installing.merging import Table
from wheelproof.sets.model import package_name

BOM = "\ufeff"
# To tomlkit, the comments above a table's header belong to the table before. So a table that is to
# go is only emptied and given this key, and its header is then cut from the text.
_GONE = "removed-by-wheelproof"
_GONE_TABLE = re.compile(rf"(?m)^.*\[\[.*\]\].*\n((?:[ \t]*(?:#.*)?\r?\n)*).*{_GONE} = true\n")
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'[^']*'|[\[,]""")


def edited(text: str, wanted: Table) -> str:
    """Return `text` with the dependencies, Python, sources and indexes that `wanted` has."""
    bom, body = BOM * text.startswith(BOM), text.removeprefix(BOM)
    if tomllib.loads(body) == wanted:
        return text
    has_crlf = body.count("\r\n") == body.count("\n") > 0
    try:
        body = _edited(body.replace("\r\n", "\n") if has_crlf else body, wanted)
        is_right = tomllib.loads(body) == wanted
    except (TOMLKitError, ValueError):
        is_right = False
    if not is_right:
        remedy = (
            "Write [project], [tool.uv.sources] and each [[tool.uv.index]] under such a header."
        )
        raise BadInput("its tables are laid out in a way that cannot be edited safely", remedy)
    return bom + (body.replace("\n", "\r\n") if has_crlf else body)


def _edited(text: str, wanted: Table) -> str:
    document: Any = tomlkit.parse(text.rstrip("\n") + "\n")
    project, uv = document["project"], wanted["tool"]["uv"]
    if project.get("requires-python") != wanted["project"]["requires-python"]:
        project["requires-python"] = wanted["project"]["requires-python"]
    _edit_dependencies(project, wanted["project"]["dependencies"])

    present = document.get("tool", {}).get("uv", {})
    appended: Table = {}  # At the end of the file, a new table parts no comment from its subject.
    if "sources" in present:
        _edit_sources(present["sources"], uv["sources"])
    else:
        appended["sources"] = {name: _inline(source) for name, source in uv["sources"].items()}
    if "index" in present:
        _edit_indexes(present["index"], uv.get("index", []))
    elif "index" in uv:
        appended["index"] = uv["index"]
    text = _GONE_TABLE.sub(r"\1", tomlkit.dumps(document)).rstrip("\n") + "\n"
    return f"{text}\n{tomlkit.dumps({'tool': {'uv': appended}})}" if appended else text


def _edit_dependencies(project: Any, wanted: list[str]) -> None:
    """`wanted` has those that stay or are replaced in their order, and then the new ones."""
    if project.setdefault("dependencies", []) == wanted:
        return
    text = project["dependencies"].as_string()
    array = project["dependencies"] = tomlkit.array(_with_last_comma(text))
    if "\n" not in text:
        array.multiline(True)
    place = 0
    while place < len(array):
        old, new = array[place], "".join(wanted[place : place + 1])
        if old != new and (new in array[place:] or package_name(old) != package_name(new)):
            del array[place]
            continue
        if old != new:
            array[place] = new
        place += 1
    array.extend(wanted[place:])


def _with_last_comma(array: str) -> str:
    """tomlkit 0.15 appends without one if a line of comment follows the last item."""
    *_, last = (token for token in _TOKEN.finditer(array) if not token[0].startswith("#"))
    return array if last[0] in "[," else f"{array[: last.end()]},{array[last.end() :]}"


def _edit_sources(sources: Any, wanted: Table) -> None:
    for name in [name for name in sources if name not in wanted]:
        del sources[name]
    for name, source in wanted.items():
        if sources.get(name) != source:
            sources[name] = _inline(source)


def _edit_indexes(indexes: Array | AoT, wanted: list[Table]) -> None:
    has_headers = isinstance(indexes, AoT)
    listed = indexes.unwrap()
    for table in wanted:
        if table not in listed:
            indexes.append(table if has_headers else _inline(table))
    for place in reversed([place for place, table in enumerate(listed) if table not in wanted]):
        if has_headers:
            for key in listed[place]:
                del indexes[place][key]
            indexes[place][_GONE] = True
        else:
            del indexes[place]


def _inline(table: Table) -> InlineTable:
    inline = tomlkit.inline_table()
    inline.update(table)
    return inline
