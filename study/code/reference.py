"""FILE.py:NAME or package.module:NAME, as a text that carries its source."""

import ast
import copy
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from boundlab.models.errors import InputError, unknown
from boundlab.models.files import path_of
from study.code.importer import import_from, own_line
from study.code.sources import Source, imported, needed_by, package_of, source_in


class Code(str):
    """The reference as it was written.

    Attributes:
        sources: The modules that travel with it. An installed package does not, so every node must have it.
        arguments: What a study gives it by name. With other arguments it is another value.
    """

    module: str
    sources: dict[str, Source]
    _needs: tuple[Path, list[ast.stmt], str]
    arguments: Mapping[str, Any] = {}

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True and self.arguments == getattr(other, "arguments", {})

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((str(self), *sorted(self.arguments.items())) if self.arguments else str(self))

    def given(self, arguments: Mapping[str, Any]) -> Self:
        """Return the same code with more arguments."""
        code = copy.copy(self)
        code.arguments = {**self.arguments, **arguments}
        return code

    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Return what it can be given."""
        function = self.load()
        with self.blamed("has no signature"):
            return inspect.signature(function).parameters

    @classmethod
    def read(cls, text: str, folder: Path) -> Self:
        """Read the source without running it. A file's path starts at `folder`."""
        code, (place, _, name) = cls(text), text.rpartition(":")
        if not name.isidentifier() or not (
            place.endswith(".py") or all(map(str.isidentifier, place.split(".")))
        ):
            raise InputError(f"{text!r} is incomplete. Write FILE.py:NAME, or package.module:NAME.")
        try:
            root, main, travels = (
                _in_file(folder / place) if place.endswith(".py") else _in_package(place, folder)
            )
            package = "" if place.endswith(".py") else package_of(place, main)
            code._needs = root, needed_by(name, main.tree()), package
            everything = imported(root, [main.tree()], package) if travels else {}
            if travels:
                code.key  # noqa: B018 (its files are read now, before they can change)
        except SyntaxError as error:
            raise InputError(
                f"{text}: {error.filename}, line {error.lineno}: {error.msg}. Correct it."
            ) from None
        except OSError as error:
            raise InputError(
                f"{text}: cannot read {error.filename}: {error.strerror}. Check the path."
            ) from None
        if place.endswith(".py"):
            code.module = f"boundlab_code_{_hash([main, everything])}"
        else:
            code.module = place
            everything |= imported(root, [ast.parse(f"import {place}")]) if travels else {}
        code.sources = everything | {code.module: main} if travels else {}
        return code

    @cached_property
    def key(self) -> str:
        """The hash of the statements that the name depends on. Comments and other functions leave it alone.

        An installed package may be large, so it is read only if this is needed.
        """
        used = imported(*self._needs)
        texts = [*map(ast.unparse, self._needs[1]), *(ast.unparse(used[n].tree()) for n in sorted(used))]
        return _hash([self.rpartition(":")[2], *texts])

    def __getstate__(self) -> dict[str, Any]:
        return {"key": self.key} | {name: each for name, each in vars(self).items() if name != "_needs"}

    def load(self) -> Any:
        """Run the module, once in each process, and return the object."""
        name = self.rpartition(":")[2]
        with self.blamed("could not be loaded"):
            module = import_from(self.sources, self.module)
        found: Any = getattr(module, name, None)
        if not (callable(found) or hasattr(found, "fit")):
            known = (key for key, value in vars(module).items() if callable(value))
            raise InputError(f"{self}: {unknown('function or class', name, known)}")
        return partial(found, **self.arguments) if self.arguments else found

    @contextmanager
    def blamed(self, what: str) -> Iterator[None]:
        """Turn an exception into a message with the user's own file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            where = own_line(error) or self._definition()
            reason = " ".join(str(error).split())[:300].rstrip(".")
            raise InputError(
                f"{self} {what}. {where}: {type(error).__name__}: {reason}. Correct it."
            ) from error

    def _definition(self) -> str:
        try:
            found = getattr(sys.modules[self.module], self.rpartition(":")[2])
            return f"{inspect.getfile(found)}, line {inspect.getsourcelines(found)[1]}"
        except (KeyError, AttributeError, OSError, TypeError):
            return self.rpartition(":")[0]


class Loaded:
    """Loads the code wherever it is unpickled, so that the objects which follow it find their classes."""

    def __init__(self, code: Code | None) -> None:
        self.code = code

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.code = state["code"]
        if self.code:
            self.code.load()


def _in_file(path: Path) -> tuple[Path, Source, bool]:
    path = path_of(path).absolute()
    return path.parent, Source(str(path), path.read_bytes()), True


def _in_package(module: str, folder: Path) -> tuple[Path, Source, bool]:
    if module == "__main__":
        raise InputError(
            "workers cannot import what a script or a notebook defines. Put it in a file of its own."
        )
    spec, roots = find_spec(module.partition(".")[0]), [folder.absolute()]
    if spec and (place := next(iter(spec.submodule_search_locations or [spec.origin or ""]), None)):
        roots.append(Path(place).parent)
    for root in roots:
        if source := source_in(root, module):
            ours = module.partition(".")[0] in ("boundlab", "study")
            return root, source, not ours and root.name not in ("site-packages", "dist-packages")
    raise InputError(f"there is no module {module!r} in {folder} or installed. Check its name.")


def _hash(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
