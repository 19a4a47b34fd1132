"""What the tests of nox, invoke and the launcher share."""

import re
import sys

from support.project import CHECKOUT

RUN = CHECKOUT / "scripts/run"
LAUNCH = [sys.executable, RUN]
"""Its first line would look for Python on PATH, which can take longer than the command."""


def tiny_set(project, index, name, rest="", platform="cpu"):
    """Write a set whose JAX is empty: enough to install, to link and to guard a script."""
    for package in ("jax", "jaxlib"):
        index.add(package, "1.0", {f"{package}/__init__.py": ""})
    project.session(name, ["jax==1.0", "jaxlib==1.0"], rest, platform)


BUILD_BACKEND = r"""
import zipfile
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    filename, info = "NAME-1-py3-none-any.whl", "NAME-1.dist-info"
    with zipfile.ZipFile(f"{wheel_directory}/{filename}", "w") as wheel:
        wheel.write("NAME.py")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: NAME\nVersion: 1")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    return filename
"""


def local_project(project, name, rest="", folder=None):
    """Write a project of one empty module, which builds with nothing from any index."""
    folder = folder or name
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    about = f'[project]\nname = "{name}"\nversion = "1"'
    project.write(f"{folder}/pyproject.toml", f"{build}\n{about}\n{rest}")
    project.write(f"{folder}/backend.py", BUILD_BACKEND.replace("NAME", name))
    project.write(f"{folder}/{name}.py", "")


def hints_in(text):
    """Return the commands that `text` gives in backticks."""
    return re.findall(r"`([^`]+)`", text)


def sets_that_ran(project):
    return sorted(stored.record.set.name for stored in project.records())
