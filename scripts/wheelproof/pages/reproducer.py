"""One stage as a single file that needs nothing of wheelproof, cut from the stage's own source."""

import ast
import functools
from pathlib import Path

from wheelproof import stages


class _Excerpt:
    """The top-level statements that a name depends on, each after those that it uses."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self._seen: set[tuple[str, str]] = set()

    def add(self, module: str, name: str) -> None:
        if (module, name) in self._seen:
            return
        self._seen.add((module, name))
        source, statements = _parsed(module)
        for node in statements:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(module, node, name)
            elif name not in _names_defined_by(node):
                continue
            elif module == "libs" and isinstance(node, ast.AnnAssign):
                assert isinstance(node.value, ast.Call)  # Such as `np: Any = _Lazy("numpy")`.
                library = ast.literal_eval(node.value.args[0])
                self.imports.add(f"import {library}" + ("" if library == name else f" as {name}"))
            else:
                self._add_definition(module, source, node)

    def _add_import(self, module: str, node: ast.Import | ast.ImportFrom, name: str) -> None:
        for alias in node.names:
            if alias.name.partition(".")[0] != name:
                continue
            if isinstance(node, ast.Import):
                self.imports.add(f"import {alias.name}")
            elif node.level:
                package = module.split(".")[: -node.level]
                self.add(".".join([*package, node.module or ""]), name)
            else:
                self.imports.add(f"from {node.module} import {name}")

    def _add_definition(self, module: str, source: str, node: ast.stmt) -> None:
        first_line = node.lineno
        left_out: set[ast.AST] = set()
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            left_out.update(ast.walk(node.decorator_list[0]))  # @stage, which only registers it.
        elif isinstance(node, ast.ClassDef) and node.decorator_list:
            first_line = node.decorator_list[0].lineno
        for used in ast.walk(node):
            if isinstance(used, ast.Name) and used not in left_out:
                self.add(module, used.id)
        self.definitions.append("\n".join(source.splitlines()[first_line - 1 : node.end_lineno]))


@functools.cache
def _parsed(module: str) -> tuple[str, list[ast.stmt]]:
    path = Path(stages.__file__).parent / f"{module.replace('.', '/')}.py"
    source = path.read_text(encoding="utf-8")
    return source, ast.parse(source).body


def _names_defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.AnnAssign):
        return [ast.unparse(node.target)]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return []


def reproducer(name: str, platform: str, target: str | None, params: dict[str, object]) -> str:
    """Return a program that prints `ok` if the stage passes, and otherwise fails as it did."""
    function = stages.STAGES[name].function
    excerpt = _Excerpt()
    excerpt.add(function.__module__.removeprefix(f"{stages.__name__}."), function.__name__)
    imports = "\n".join(sorted(excerpt.imports))
    call = f'{function.__name__}(Check({platform!r}, {target!r}, {params!r}))\nprint("ok")'
    return "\n\n\n".join([imports, *excerpt.definitions, call]) + "\n"
