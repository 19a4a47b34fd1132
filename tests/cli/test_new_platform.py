"""A platform is one table and a session file."""

import json
import shutil
import sys

from support.project import CHECKOUT

TABLE = """
[oneapi]
title = "Intel (oneAPI)"
vendor = "Intel"
system = "Linux"
jax_platforms = "sycl,cpu"
selectors = [["ZE_AFFINITY_MASK"]]

[oneapi.link.jax]
plugin = ["jax_plugins/*oneapi*"]
"""


def test_a_new_platform_goes_through_sets_run_and_matrix(project, pypi):
    package = shutil.copytree(CHECKOUT / "scripts/wheelproof", project.root / "copy/wheelproof")
    with (package / "platforms.toml").open("a") as file:
        file.write(TABLE)
    for name in ("jax", "jaxlib"):
        pypi.add(name, "1.0")
    pypi.add("intel-plugin", "1.0", {"jax_plugins/oneapi/__init__.py": ""})
    project.session("intel", ["jax", "jaxlib", "intel-plugin"], platform="oneapi")
    project.session("intel-bare", ["jax", "jaxlib"], platform="oneapi")

    def wheelproof(*arguments, status):
        command = [sys.executable, "-m", "wheelproof", *arguments]
        return project.call(*command, status=status, PYTHONPATH=str(package.parent))

    listed = json.loads(wheelproof("sets", "--target", "oneapi", "--json", status=0).stdout)
    assert [entry["name"] for entry in listed["sets"]] == ["intel", "intel-bare"]
    assert "no Intel GPU" in wheelproof("run", "intel", status=3).stderr
    wheelproof("run", "intel", "--no-gpu", status=0)
    assert "plugin-missing" in wheelproof("run", "intel-bare", "--no-gpu", status=1).stdout
    wheelproof("matrix", status=0)
    section = (project.root / "MATRIX.md").read_text().partition("## Intel (oneAPI)")[2]
    assert "✅ links" in section
    assert "link: plugin-missing" in section
