"""A set as a pyproject.toml, the one form in which uv takes each package from one index only."""

import json

from wheelproof.sets.model import WheelSet, package_name


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # A JSON string is also a TOML string.


def pyproject(wheel_set: WheelSet) -> str:
    lines = ["[project]", 'name = "wheel-set"', 'version = "0"', "dependencies = ["]
    lines += [f"  {_quoted(text)}," for text, _ in wheel_set.requirements]
    lines.append("]")
    sources = []
    for number, index in enumerate(wheel_set.index, 1):
        lines += ["[[tool.uv.index]]", f'name = "index{number}"', f"url = {_quoted(index.url)}"]
        lines += ["explicit = true", *(['format = "flat"'] if index.find_links else [])]
        sources += [
            f'{package_name(text)} = {{ index = "index{number}" }}' for text in index.packages
        ]
    if sources:
        lines += ["[tool.uv.sources]", *sources]
    return "\n".join(lines) + "\n"
