"""Describe an environment that already exists as something that the suite can run on."""

import os
import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.host.fitness import choose_gpu
from wheelproof.host.probe import probe_host
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Record
from wheelproof.running.journal import new_record
from wheelproof.running.plan import MODULES, Job, Subject, checked_menagerie
from wheelproof.sets import environment
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.vendors import is_notable, vendors
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.text import slug

# These differ between two machines that run the same thing.
_PERSONAL = ("PYTHON", "JAX_PLATFORMS", *vendors().caches)


def chosen_python(given: str | None) -> Path:
    """--python, else the active venv, else our own. Not resolved: a venv's python is a link."""
    name = given or os.environ.get("VIRTUAL_ENV") or sys.executable
    path = Path(name).expanduser()
    found = shutil.which(path / "bin/python" if path.is_dir() else path)
    if not found:
        source = "--python" if given else "VIRTUAL_ENV"
        raise BadInput(f"{source}: there is no Python at {name}", "Give a venv, or its bin/python.")
    return Path(os.path.normpath(Path(found).absolute()))


def _platform(given: str | None, venv: Venv) -> str:
    asked = (given or os.environ.get("JAX_PLATFORMS", "")).partition(",")[0].strip().lower()
    if asked in PLATFORMS:
        return asked
    if asked not in ("", "gpu"):
        source = "--platform" if given else "JAX_PLATFORMS"
        raise BadInput(
            f"{source}: unknown platform '{asked}'", f"Use one of {', '.join(PLATFORMS)}."
        )
    rules = {name: p.link["jax"] for name, p in PLATFORMS.items() if "jax" in p.link}
    return next((p for p in PLATFORMS if p in rules and venv.glob(*rules[p].plugin)), "rocm")


def existing_subject(python: Path, platform: str | None) -> Subject:
    env = environment.DEFAULTS | checked_menagerie(dict(os.environ))
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):  # Stages run in another folder than the caller.
        if env.get(name):
            env[name] = os.pathsep.join(
                str(Path(p).absolute()) for p in env[name].split(os.pathsep)
            )
    venv = inspect_venv(python, env, MODULES)
    chosen = _platform(platform, venv)
    env["JAX_PLATFORMS"] = PLATFORMS[chosen].jax_platforms
    wheel_set = WheelSet(
        name="existing",
        description="An environment that already existed",
        platform=chosen,
        python=venv.version.rpartition(".")[0],
        packages=[
            f"{name}=={version}" for name, version in venv.packages.items() if is_notable(name)
        ],
        env={
            name: os.environ[name]
            for name in environment.interfering(os.environ)
            if not name.startswith(_PERSONAL)
        },
    )
    return Subject(wheel_set, venv, env)


def existing_record(
    subject: Subject, jobs: list[Job], label: str | None, image: str | None
) -> Record:
    """Its set is named after what the environment holds, so that equal ones share a row."""
    host, wheel_set, packages = probe_host(), subject.wheel_set, subject.venv.packages
    try:
        # What JAX will take by itself: we honour the caller's environment, and choose nothing.
        gpu = choose_gpu(host, wheel_set.platform, None, subject.env).gpu
        has_device = any(job.stage.uses_device for job in jobs)
    except CannotJudge:
        gpu, has_device = None, False
    wheel_set = replace(wheel_set, target=gpu.target if gpu else None)
    main = f"jax{packages['jax']}" if "jax" in packages else wheel_set.runtime
    name = slug(f"{wheel_set.target or wheel_set.platform}-{main}-env-{wheel_set.fingerprint[:6]}")
    return new_record(
        [job.name for job in jobs],
        kind="run" if has_device else "link-only",
        set=replace(wheel_set, name=name),
        existing_environment=True,
        label=label,
        image=image,
        host=host,
        gpu=gpu if has_device else None,
        python=subject.venv.version,
        environment=environment.relevant(subject.env),
        packages=[Package(name, version, "unknown") for name, version in packages.items()],
    )
