"""A function or class from a notebook or a script, written out as a file that workers can import."""

import ast
import builtins
import inspect
import linecache
import symtable
import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from boundlab.models.errors import InputError


def source_of(thing: Any) -> str:
    """Return a module that defines it, after all that it uses."""
    statements: dict[str, str] = {}
    _define(thing, statements, set())
    return "\n\n".join(statements.values()) + "\n"


def is_importable(thing: Any) -> bool:
    """Say whether another process would find it under its own name."""
    module, name = getattr(thing, "__module__", "__main__"), getattr(thing, "__name__", "")
    return module != "__main__" and getattr(sys.modules.get(module), name, None) is thing


def _define(thing: Any, statements: dict[str, str], seen: set[str]) -> None:
    seen.add(thing.__name__)
    members = vars(thing).values() if inspect.isclass(thing) else [thing]
    functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    if not (functions and (text := _definition(thing, functions[0]))):
        raise InputError(
            f"the source of {thing.__name__} cannot be read. Define it with `def` or `class` in a notebook "
            "or a file."
        )
    scope: dict[str, Any] = {}
    for function in functions:
        scope |= {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    for name in sorted({*_outer_names(symtable.symtable(text, "", "exec"))} - {"__class__"}):
        if name not in seen and (name in scope or not hasattr(builtins, name)):
            _bind(name, scope, statements, seen)
    statements[thing.__name__] = text


def _bind(name: str, scope: Mapping[str, Any], statements: dict[str, str], seen: set[str]) -> None:
    value = scope.get(name, NotImplemented)
    if inspect.ismodule(value):
        statements[name] = f"import {value.__name__} as {name}"
    elif is_importable(value):
        statements[name] = f"from {value.__module__} import {value.__name__} as {name}"
    elif (inspect.isfunction(value) or inspect.isclass(value)) and value.__name__ == name:
        _define(value, statements, seen)
    else:
        try:
            statements[name] = f"{name} = {ast.literal_eval(repr(value))!r}"
        except (ValueError, SyntaxError):
            raise InputError(
                f"your code uses {name!r}, which is no module, function, class or plain value, so workers "
                "cannot get it. Make it inside the function."
            ) from None
    seen.add(name)


def _definition(thing: Any, function: Any) -> str | None:
    """Find it by a function's line, since `inspect` cannot find a notebook's classes."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    for node in ast.walk(ast.parse(textwrap.dedent(text))):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == thing.__name__:
            first = min(part.lineno for part in [node, *node.decorator_list])
            if first <= code.co_firstlineno <= (node.end_lineno or first):
                return ast.unparse(node)
    return None


def _outer_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    for child in table.get_children():
        yield from _outer_names(child)
