"""Run your own program in your venv, with those defaults of `wheelproof install` that fit any set:
the library paths that old ROCm plugins need, the Brax shim, impl="jax" where Warp cannot run,
MENAGERIE_ROOT, and preallocation off. Your own settings win. It also keeps one compile cache for
each jaxlib and plugin build. WHEELPROOF_DEFAULTS=off leaves Brax and Playground as they are.
The venv is COMMAND's own if its path lies in one, else the active one, else that of rocm-run.
"""

import hashlib
import os
import shutil
import signal
import sys
from pathlib import Path

from wheelproof.cli import hints
from wheelproof.errors import BadInput
from wheelproof.sets import environment
from wheelproof.sets.installing.defaults import Defaults, write_for_python_path
from wheelproof.sets.vendors import is_notable
from wheelproof.sets.venv import Venv, chosen_python, inspect_venv
from wheelproof.workspace import cache_path


def run(argv: list[str]) -> int:
    """Replace this process with the user's program. Returns only after printing the usage."""
    command = argv[1:] if argv[:1] == ["--"] else argv
    usage = f"usage: {hints.spell('rocm-run')} COMMAND [ARGUMENT ...]\n\n{__doc__}"
    if not command:
        print(usage, end="", file=sys.stderr)
        return BadInput.exit_status
    if command[0] in ("-h", "--help"):
        print(usage, end="")
        return 0
    home = Path(command[0]).absolute().parent.parent
    lies_in_a_venv = os.sep in command[0] and (home / "pyvenv.cfg").exists()
    venv = inspect_venv(chosen_python(str(home) if lies_in_a_venv else None), os.environ)
    env = environment.with_library_paths(environment.DEFAULTS | dict(os.environ), venv)
    env |= _caches(venv)
    if venv.defaults is None and venv.packages.keys() & {"brax", "playground"}:
        runs_warp = any(platform.runs_warp for platform in venv.plugin_platforms())
        folder = write_for_python_path(Defaults(gpu_runs_warp=runs_warp), cache_path() / "defaults")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))
    env["PATH"] = os.pathsep.join([str(venv.python.parent), env.get("PATH", os.defpath)])
    if not shutil.which(command[0], path=env["PATH"]):
        raise BadInput(f"{command[0]}: no such program", "For a script: `rocm-run python FILE`.")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvpe(command[0], command, env)


def _caches(venv: Venv) -> dict[str, str]:
    """Return variables for compile caches that only this build of JAX and its plugin uses.

    JAX's goes below the user's own folder, if they have one, since sharing it is what breaks.
    """
    builds = []
    for package, version in venv.packages.items():
        if is_notable(package) and package.startswith(("jax", "rocm")):
            builds.append(f"{package}=={version}")
    digest = hashlib.sha256(str(builds).encode()).hexdigest()[:8]
    name = f"jaxlib-{venv.packages.get('jaxlib', 'none')}-{digest}"
    caches = {}
    for variable, path in environment.compile_caches(cache_path() / "compiled" / name).items():
        caches[variable] = os.environ.get(variable, path)
    if own := os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        caches["JAX_COMPILATION_CACHE_DIR"] = f"{own}/{name}"
    return caches
