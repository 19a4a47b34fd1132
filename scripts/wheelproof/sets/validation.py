"""Turn a session into a wheel set, or say which key is wrong and how to put it right."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS, override_for
from wheelproof.sets.files import NAME, Session, discover
from wheelproof.sets.model import Index, WheelSet, package_name, public_url
from wheelproof.sets.variables import is_recorded
from wheelproof.sets.vendors import is_placeholder, vendors
from wheelproof.text import PYTHON, VARIABLE, did_you_mean, printable
from wheelproof.workspace import Workspace

# Even a plain word is a command in these.
_RUN_BY_A_SHELL = r"PROMPT_COMMAND|R?PROMPT\d?|R?PS\d|BASH_ENV|BASH_FUNC_.*|MAILPATH|ZDOTDIR"
_PLAIN_WORD = re.compile(r"([\w./:,=+@-]|<secret>)*")
_NAMED_VERSION = re.compile(r"(?<![a-z])(jax|rocm)-?(\d+(?:\.\d+)+)")
_EXAMPLES = {
    "description": 'description = "JAX 0.11.1 on the CPU"',
    "platform": f'platform = "rocm", or {", ".join(name for name in PLATFORMS if name != "rocm")}',
    "target": 'target = "gfx1151"',
    "runs_as": 'runs_as = "gfx1100" beside target = "gfx1102", or "gfx1102 as gfx1100" in targets',
    "python": 'python = "3.12", in quotes',
    "packages": 'packages = ["jax==0.11.1", "jaxlib==0.11.1"]',
    "index": 'each index under [[index]], with url = "https://..." and packages = ["..."]',
    "env": 'each variable under [env], as NAME = "value"',
    "library_paths": 'library_paths = ["onnxruntime/capi"], below site-packages',
    "symlinks": 'each link under [symlinks], as "folder/link" = "file", below site-packages',
    "imports": 'imports = ["migraphx"]',
    "nightly": "nightly = true, with an [[index]] that holds the nightly packages",
    "latest": 'latest = true, with "jax" among the packages and without `nightly`',
    "preferred": "preferred = true",
    "does_not_resolve": 'does_not_resolve = "its index has closed"',
    "system_rocm": "system_rocm = true",
    "name": 'name = "gfx1151-jax0.11.1"',
}

_Problems = Iterator[tuple[str, str]]
"""The key and the problem for each rule that a set breaks."""


def find_set(workspace: Workspace, name: str) -> WheelSet:
    sessions = discover(workspace.folders("sessions"))
    if session := sessions.get(name.strip().lower()):
        return load(session)
    remedy = did_you_mean(name, sessions, "`wheelproof sets --all` lists them.")
    broken = [session.path.name for session in sessions.values() if session.error]
    if broken:
        remedy += f" It may be in a faulty file ({', '.join(broken)}): run `wheelproof validate`."
    raise BadInput(f"no set is called '{name}'", remedy)


def load_all(workspace: Workspace) -> tuple[list[WheelSet], list[BadInput]]:
    """The sound sets, and one error for each faulty file."""
    sets, errors = [], {}
    for session in discover(workspace.folders("sessions")).values():
        try:
            sets.append(load(session))
        except BadInput as error:
            errors[session.path] = error
    return sets, list(errors.values())


def load(session: Session) -> WheelSet:
    if session.error:
        raise session.error
    table = dict(session.table)
    _refuse_unknown_keys(session.path, table, [*_EXAMPLES, "targets", "xla_flags"])
    if isinstance(table.get("index"), list):
        for index in table["index"]:
            _refuse_unknown_keys(session.path, index, Index.__struct_fields__, "index.")
    if isinstance(table.get("platform"), str):
        table["platform"] = table["platform"].lower()
    try:
        wheel_set = msgspec.convert(table, WheelSet)
    except msgspec.ValidationError as error:
        named = re.search(r"at `\$\.(\w+)", str(error)) or re.search(r"field `(\w+)", str(error))
        key = named[1] if named else "name"
        problem = str(error).replace("Object missing", "missing").replace("`$.", "`")
        raise BadInput(f"{session.path}: {key}: {problem}", f"Write {_EXAMPLES[key]}.") from None
    check(wheel_set, str(session.path))
    return wheel_set


def _refuse_unknown_keys(path: Path, table: object, known: Sequence[str], prefix: str = "") -> None:
    """msgspec could refuse them too, but then also in a record that a later release wrote."""
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            remedy = did_you_mean(key, known, f"The keys here are {', '.join(known)}.")
            if prefix and key in _EXAMPLES:
                remedy = "Move it above the first [[index]]."
            raise BadInput(f"{path}: {prefix}{key}: unknown key", remedy)


def check(wheel_set: WheelSet, source: str) -> None:
    """Refuse a set that must not be built, whether it comes from a file, a record or flags."""
    for key, problem in _problems(wheel_set):
        raise BadInput(f"{source}: {key}: {problem}", f"Write {_EXAMPLES[key]}.")
    for problem in _placeholder_problems(wheel_set):
        remedy = "Move it into the [[index]] that has the real one."
        raise BadInput(f"{source}: packages: {problem}", remedy)
    if problem_of_name := name_contradiction(wheel_set):
        remedy = "Edit the pins to match the name, or rename the set."
        raise BadInput(f"{source}: name: {problem_of_name}", remedy)


def name_contradiction(wheel_set: WheelSet) -> str | None:
    """Say how the name and the pins disagree, if they do. "jax0.11" fits any jax 0.11.x."""
    pins = wheel_set.pins
    for package, named in _NAMED_VERSION.findall(wheel_set.name.lower()):
        pinned = pins.get(package)
        if pinned and not re.match(rf"{re.escape(named)}(?!\d)", f"{pinned}.0"):
            return f"'{wheel_set.name}' says {package} {named}, but it pins {package}=={pinned}"
    return None


def problems_of_recorded(wheel_set: WheelSet, *, was_built: bool) -> _Problems:
    """Apply the rules of session files to a record's set.

    A set that wheelproof did not build describes what was found, so it may be incomplete, and it
    lists all of its packages as if they came from PyPI.
    """
    problems = list(_problems(wheel_set))
    for key, problem in problems:
        is_unknown = problem == "missing" or (key, wheel_set.python) == ("python", "unknown")
        if was_built or not is_unknown:
            yield key, problem
    if not any(key == "env" for key, _ in problems):
        for problem in _possible_commands(wheel_set):
            yield "env", problem
    if was_built and not problems:
        for problem in _placeholder_problems(wheel_set):
            yield "packages", problem


def commands_in(wheel_set: WheelSet) -> list[BadInput]:
    """Return an error for each value that may be a command. The set runs, but is not to share."""
    remedy = "Take it out of [env] before you share the file, and give it with --env."
    source = f"the session file of {wheel_set.name}"
    return [BadInput(f"{source}: env: {each}", remedy) for each in _possible_commands(wheel_set)]


def _possible_commands(wheel_set: WheelSet) -> Iterator[str]:
    """A program under test may start a shell, which evaluates more variables than any list has."""
    for name, value in wheel_set.env.items():
        if not (is_recorded(name) or name in vendors().public or _PLAIN_WORD.fullmatch(value)):
            yield f"wheelproof does not know {name!r}, and a shell might run its value"


def _placeholder_problems(wheel_set: WheelSet) -> Iterator[str]:
    for text in wheel_set.packages:
        if is_placeholder(package_name(text)) and not Requirement(text).url:
            yield f"PyPI holds only a placeholder for '{package_name(text)}'"


def credentials_in(wheel_set: WheelSet) -> list[BadInput]:
    """Return an error if an address in the set holds credentials. It runs, but is not to share."""
    addresses = [index.url for index in wheel_set.index]
    addresses += [text for text, _ in wheel_set.requirements]
    if all(public_url(address) == address for address in addresses):
        return []
    problem = f"the session file of {wheel_set.name}: an address in it holds credentials"
    return [BadInput(problem, "Take them out before you share it; uv also reads ~/.netrc.")]


def _problems(wheel_set: WheelSet) -> _Problems:
    if not re.fullmatch(NAME, wheel_set.name):
        yield "name", f"{wheel_set.name!r} cannot name a set"
    if not re.fullmatch(PYTHON, wheel_set.python):
        yield "python", f"{wheel_set.python!r} is not a Python version"
    yield from _target_problems(wheel_set)
    yield from _requirement_problems(wheel_set)
    yield from _source_problems(wheel_set)
    for name, value in wheel_set.env.items():
        if not re.fullmatch(VARIABLE, name) or "\0" in value:
            yield "env", f"{name!r} cannot be set"
        elif re.fullmatch(_RUN_BY_A_SHELL, name):
            yield "env", f"a shell would run the value of {name} as a command"
    yield from _path_problems(wheel_set)


def _target_problems(wheel_set: WheelSet) -> _Problems:
    target, runs_as = wheel_set.target or "", wheel_set.runs_as
    if not re.fullmatch(PLATFORMS[wheel_set.platform].target or f"({NAME})?", target):
        yield "target", f"{target!r} is not a target" if target else "missing"
    if runs_as is None:
        return
    if not override_for(target):
        yield "runs_as", "only an AMD target can run as another"
    if not override_for(runs_as) or runs_as == target:
        yield "runs_as", f"{runs_as!r} is not another AMD target"


def _path_problems(wheel_set: WheelSet) -> _Problems:
    links = [*wheel_set.symlinks, *wheel_set.symlinks.values()]
    for key, paths in (("library_paths", wheel_set.library_paths), ("symlinks", links)):
        for path in paths:
            if not re.fullmatch(r"\w[\w.+-]*(/\w[\w.+-]*)*", path):
                yield key, f"{path!r} is not a plain relative path"
    for module in wheel_set.imports:
        if not all(part.isidentifier() for part in module.split(".")):
            yield "imports", f"{module!r} is not a module's name"


def _requirement_problems(wheel_set: WheelSet) -> _Problems:
    if not wheel_set.requirements:
        yield "packages", "missing"
    seen = set()
    for text, index in wheel_set.requirements:
        key = "index" if index else "packages"
        try:
            url = _url_of(text)
        except InvalidRequirement:
            yield key, f"{text!r} is not a requirement"
            continue
        if not text.isprintable():  # pip breaks lines at more than the newline.
            yield key, f"{text!a} holds a character that cannot be printed"
        if url and not (_is_address(url) and url.partition("#")[0].endswith(".whl")):
            yield key, f"the address of '{package_name(text)}' is not that of a wheel"
        if package_name(text) in seen:
            yield key, f"'{package_name(text)}' is listed twice"
        seen.add(package_name(text))


@functools.lru_cache(1024)  # The sets repeat a few pins, and parsing is most of their loading.
def _url_of(requirement: str) -> str | None:
    return Requirement(requirement).url


def _source_problems(wheel_set: WheelSet) -> _Problems:
    if wheel_set.nightly and not wheel_set.index:
        yield "nightly", "there is no index to take nightlies from"
    for number, index in enumerate(wheel_set.index, 1):
        if not _is_address(index.url):
            yield "index", f"the url of index {number} is not an https, http or file address"
        if not index.packages:
            yield "index", f"index {number} lists no packages"
    if wheel_set.latest and wheel_set.nightly:
        yield "latest", "a set cannot follow both releases and nightlies"
    if wheel_set.latest and wheel_set.framework.name not in wheel_set.pins:
        yield "latest", f"the set does not name {wheel_set.framework.name}"


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        remote = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return (remote or parts.scheme == "file") and url.split() == [printable(url)]
