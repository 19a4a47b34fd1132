"""A platform that is one table in platforms.toml needs no other edit to be reported on."""

import json
import shutil
import sys

import pytest

from support.project import CHECKOUT, PYTHON
from support.records import record

TABLE = """
[oneapi]
title = "Intel GPUs"
vendor = "Intel"
default_target = "intel"
jax_platforms = "sycl,cpu"
"""


@pytest.mark.processes
def test_it_goes_through_sets_recommend_matrix_and_site(project, tmp_path):
    package = shutil.copytree(CHECKOUT / "scripts/wheelproof", tmp_path / "code/wheelproof")
    with (package / "platforms.toml").open("a") as file:
        file.write(TABLE)

    def output_of(*arguments):
        command = [sys.executable, "-m", "wheelproof", *arguments]
        return project.call(*command, status=0, PYTHONPATH=str(package.parent)).stdout

    project.session("arc", ["jax==1"], platform="oneapi")
    path = project.keep(record("arc", gpu=None))
    data = json.loads(path.read_text())
    data["set"] |= {"platform": "oneapi", "target": None, "python": PYTHON}
    path.write_text(json.dumps(data))

    (entry,) = json.loads(output_of("sets", "--target", "intel", "--json"))["sets"]
    assert (entry["name"], entry["target"], entry["known"][:5]) == ("arc", "intel", "works")
    assert output_of("recommend", "--target", "oneapi").startswith("For Intel GPUs, install arc")
    output_of("matrix")
    assert "## Intel GPUs\n\nInstall [arc]" in (project.root / "MATRIX.md").read_text()
    output_of("site")
    assert "<h3>Intel GPUs</h3>" in (project.root / "site/index.html").read_text()
