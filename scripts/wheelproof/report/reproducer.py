"""One stage as a single file that needs nothing of wheelproof, cut from the stage's own source."""

import ast
from pathlib import Path

from wheelproof import stages

_FOLDER = Path(stages.__file__).parent


class _Excerpt:
    """The top-level statements that a name depends on, each after those that it uses."""

    def __init__(self) -> None:
        self.imports: list[str] = []
        self.definitions: list[str] = []
        self._seen: set[tuple[str, str]] = set()

    def add(self, module: str, name: str) -> None:
        if (module, name) in self._seen:
            return
        self._seen.add((module, name))
        source = (_FOLDER / f"{module}.py").read_text(encoding="utf-8")
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node, name)
            elif name in _defined_by(node):
                self._add_definition(module, source, node)

    def _add_import(self, node: ast.Import | ast.ImportFrom, name: str) -> None:
        for alias in (alias for alias in node.names if alias.name.partition(".")[0] == name):
            if isinstance(node, ast.Import):
                self.imports.append(f"import {alias.name}")
            elif node.level:
                self.add(node.module or "", name)
            else:
                self.imports.append(f"from {node.module} import {name}")

    def _add_definition(self, module: str, source: str, node: ast.stmt) -> None:
        if module == "libs" and isinstance(
            node, ast.AnnAssign
        ):  # A lazy import: make it a real one.
            library = ast.unparse(node).split("'")[1]
            self.imports.append(f"import {library} as {ast.unparse(node.target)}")
            return
        first = node.lineno
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []  # Only @stage, which registers it.
        elif isinstance(node, ast.ClassDef):
            first = min([first, *(decorator.lineno for decorator in node.decorator_list)])
        for used in ast.walk(node):
            if isinstance(used, ast.Name):
                self.add(module, used.id)
        self.definitions.append("\n".join(source.splitlines()[first - 1 : node.end_lineno]))


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.AnnAssign):
        return [ast.unparse(node.target)]
    return [ast.unparse(target) for target in node.targets] if isinstance(node, ast.Assign) else []


def reproducer(name: str, platform: str, target: str | None, params: dict[str, object]) -> str:
    """A program that prints `ok` if the stage passes, and otherwise fails as the stage did."""
    excerpt = _Excerpt()
    excerpt.add(stages.STAGES[name].function.__module__.rpartition(".")[2], name)
    imports = sorted(
        {
            line.replace(" as jax", "") if line == "import jax as jax" else line
            for line in excerpt.imports
        }
    )
    call = f'{name}(Check({platform!r}, {target!r}, {params!r}))\nprint("ok")'
    return "\n\n\n".join(["\n".join(imports), *excerpt.definitions, call]) + "\n"
