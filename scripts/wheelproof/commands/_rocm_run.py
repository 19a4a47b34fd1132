"""usage: rocm-run COMMAND [ARGUMENT ...]

Run your own program in your venv, with the library paths that old ROCm plugins need,
preallocation off unless you set it, and one compile cache for each jaxlib and plugin build.
The venv is COMMAND's own if its path lies in one, else the active one, else that of rocm-run.
"""

import hashlib
import os
import shutil
import signal
import sys
from pathlib import Path

import platformdirs

from wheelproof.errors import BadInput
from wheelproof.running.existing import chosen_python
from wheelproof.sets import environment
from wheelproof.sets.vendors import is_notable
from wheelproof.sets.venv import Venv, inspect_venv


def run(argv: list[str]) -> int:
    command = argv[1:] if argv[:1] == ["--"] else argv
    if not command or command[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if command else sys.stderr)
        return 0 if command else 2
    folder = Path(command[0]).absolute().parent.parent
    named = os.sep in command[0] and (folder / "pyvenv.cfg").exists()
    venv = inspect_venv(chosen_python(str(folder) if named else None), os.environ)
    env = environment.with_library_paths(environment.DEFAULTS | dict(os.environ), venv) | _caches(
        venv
    )
    env["PATH"] = os.pathsep.join([str(venv.python.parent), env.get("PATH", os.defpath)])
    if not shutil.which(command[0], path=env["PATH"]):
        raise BadInput(f"{command[0]}: no such program", "For a script: `rocm-run python FILE`.")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvpe(command[0], command, env)


def _caches(venv: Venv) -> dict[str, str]:
    """Below the user's own cache folder, if they have one, since sharing it is what breaks."""
    builds = [
        f"{n}=={v}"
        for n, v in venv.packages.items()
        if is_notable(n) and n.startswith(("jax", "rocm"))
    ]
    digest = hashlib.sha256(str(builds).encode()).hexdigest()[:8]
    name = f"jaxlib-{venv.packages.get('jaxlib', 'none')}-{digest}"
    own = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    caches = environment.compile_caches(
        platformdirs.user_cache_path("wheelproof") / "compiled" / name
    )
    caches = {variable: os.environ.get(variable, path) for variable, path in caches.items()}
    return caches | ({"JAX_COMPILATION_CACHE_DIR": f"{own}/{name}"} if own else {})
