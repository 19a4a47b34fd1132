"""The packages that --with adds to a set's venv, for the user's own program."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.sets.failures import error_in
from wheelproof.sets.install import Installer
from wheelproof.sets.model import Package, WheelSet, public_url
from wheelproof.sets.vendors import is_placeholder, vendors
from wheelproof.sets.venv import distributions_on, site_packages_of
from wheelproof.workspace import expand_home

_BETWEEN_REQUIREMENTS = re.compile(r",(?![^\[]*\])(?=\s*[A-Za-z.])")
"""A comma that is neither among extras nor between two bounds."""
_ADDRESS = re.compile(r"[a-z+]+://")
_UNSATISFIABLE = re.compile("No solution found|Failed to (build|parse)|conflicting URLs")


def parse_requirements(values: Sequence[str]) -> list[str]:
    """Take what `uv run --with` takes. Paths become absolute, since uv runs in another folder."""
    texts = [text.strip() for value in values for text in _BETWEEN_REQUIREMENTS.split(value)]
    return [_parse(text) for text in texts]


def _parse(text: str) -> str:
    name, bracket, extras = text.partition("[")
    path = expand_home(Path(name)).absolute()
    is_archive = name.endswith((".whl", ".tar.gz", ".zip")) and "@" not in name
    if _ADDRESS.match(text) or (_is_requirement(text) and not is_archive):
        return text
    if name and path.exists():
        return f"{path}{bracket}{extras}"
    raise BadInput(
        f"--with: {public_url(text)!r} is not a requirement, and no such file or folder exists",
        "Give one such as flax, 'optax>=0.2', or '.[test]' for the project in this folder.",
    )


def _is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True


def add(
    requirements: Sequence[str], wheel_set: WheelSet, venv: Path, installer: Installer
) -> list[Package]:
    """Install them into a set's new venv, and return the packages that are new or have changed.

    Those that the set names stay as they are. The ones that they draw in may move.
    """
    before = _contents(venv)
    if log := installer.add(wheel_set, requirements, venv):
        error = error_in(log).replace("wheel-set", "the set")
        problem = f"--with: that does not install beside {wheel_set.name}: {error}"
        if _UNSATISFIABLE.search(log):
            raise BadInput(problem, "Correct the requirement, or name a set that it fits.")
        raise CannotJudge(problem, "Check the network and any proxy (HTTPS_PROXY), then run again.")
    changed = {name: now for name, now in _contents(venv).items() if now != before.get(name)}
    competing = vendors().competing[wheel_set.framework.name]  # A second plugin can take over.
    for name in changed:
        if name in wheel_set.pins or is_placeholder(name) or re.fullmatch(competing, name):
            raise BadInput(
                f"--with: only the set may choose {name}",
                "Leave out what asks for it. For another build, see `wheelproof new-session`.",
            )
    return [Package(name, version, "unknown") for name, (version, _) in changed.items()]


def _contents(venv: Path) -> dict[str, tuple[str, str | None]]:
    """Return each package's version and any address, which can replace it at the same version."""
    return {
        name: (distribution.version, distribution.read_text("direct_url.json"))
        for name, distribution in distributions_on([site_packages_of(venv)]).items()
    }
