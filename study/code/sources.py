"""The source behind a name: the user's modules that it imports, and the statements that it depends on."""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_NEVER_THE_USERS = {"boundlab", "study", *sys.stdlib_module_names}
_BY_STRING = {"eval", "exec", "globals", "vars", "__name__"}  # with these, any statement may matter


class Source(NamedTuple):
    """A module's path where it was read, and its content then."""

    path: str
    content: bytes

    def tree(self) -> ast.Module:
        return ast.parse(self.content, self.path)


def source_in(root: Path, module: str) -> Source | None:
    """Return a module under `root`. A folder with no __init__.py is an empty package."""
    base = root.joinpath(*module.split("."))
    for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
        if path.is_file():
            return Source(str(path), path.read_bytes())
    return Source(str(base / "__init__.py"), b"") if base.is_dir() and any(base.glob("*.py")) else None


def imported(root: Path, statements: Iterable[ast.AST], package: str = "") -> dict[str, Source]:
    """Return the modules under `root` that the statements import, directly or not."""
    found: dict[str, Source] = {}
    waiting = list(_imports(statements, package))
    while waiting:
        name = waiting.pop()
        if name in found or name.partition(".")[0] in _NEVER_THE_USERS:
            continue
        if source := source_in(root, name):
            found[name] = source
            waiting += _imports([source.tree()], package_of(name, source))
    return found


def package_of(module: str, source: Source) -> str:
    """Return the package from which a module's relative imports start."""
    return module if Path(source.path).name == "__init__.py" else module.rpartition(".")[0]


def needed_by(name: str, tree: ast.Module) -> list[ast.stmt]:
    """Return the top-level statements that may change what `name` does."""
    body = [
        s
        for s in tree.body
        if not (isinstance(s, ast.If) and ast.unparse(s.test) == "__name__ == '__main__'")
    ]
    wanted, kept = {name}, list[ast.stmt]()
    while more := [s for s in body if s not in kept and (not (bound := _binds(s)) or bound & wanted)]:
        kept += more
        wanted |= {node.id for s in more for node in ast.walk(s) if isinstance(node, ast.Name)}
    return body if wanted & _BY_STRING else [statement for statement in body if statement in kept]


def _binds(statement: ast.stmt) -> set[str]:
    """Return the names that a statement defines, if that is all that it does."""
    match statement:
        case ast.FunctionDef(name=name, decorator_list=[]) | ast.ClassDef(name=name, decorator_list=[]):
            return {name}
        case ast.Import(names=names) | ast.ImportFrom(names=names) if names[0].name != "*":
            return {(alias.asname or alias.name).partition(".")[0] for alias in names}
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return set() if any(isinstance(node, ast.Call) for node in ast.walk(value)) else {name}
    return set()


def _imports(statements: Iterable[ast.AST], package: str) -> Iterator[str]:
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = []
            if isinstance(node, ast.ImportFrom):
                start = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
                start += node.module.split(".") if node.module else []
            for alias in node.names:
                parts = [part for part in [*start, *alias.name.split(".")] if part.isidentifier()]
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
