"""Importing the user's modules from their content, so that every node runs what was hashed."""

import importlib
import linecache
import sys
import traceback
from collections.abc import Mapping
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_loader
from types import ModuleType

from study.code.sources import Source

_served: dict[str, Source] = {}


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_loader(fullname, self) if fullname in _served else None

    def get_filename(self, fullname: str) -> str:
        return _served[fullname].path

    def get_data(self, path: str) -> bytes:
        return next(source.content for source in reversed(_served.values()) if source.path == path)


_IMPORTER = _Importer()


def import_from(sources: Mapping[str, Source], module: str) -> ModuleType:
    """Import a module. Those in `sources` are run afresh if any of them has changed."""
    if any(_served.get(name) != source for name, source in sources.items()):
        if _IMPORTER not in sys.meta_path:
            sys.meta_path.insert(0, _IMPORTER)
        for name, source in sources.items():
            sys.modules.pop(name, None)
            _served.pop(name, None)
            _served[name] = source
            lines = decode_source(source.content).splitlines(keepends=True)
            linecache.cache[source.path] = (len(source.content), None, lines, source.path)  # for tracebacks
    return importlib.import_module(module)


def own_line(error: BaseException) -> str | None:
    """Return the last line of the user's code that an exception, or its cause, went through."""
    paths = {source.path for source in _served.values()}
    cause = error.__cause__ and own_line(error.__cause__)
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    return cause or (f"{own[-1].filename}, line {own[-1].lineno}" if own else None)


def failure_text(error: BaseException) -> str:
    """Return a line that says what went wrong, and then the traceback."""
    where = f" ({line})" if (line := own_line(error)) else ""
    reason = " ".join(str(error).split())[:800]
    return f"{type(error).__name__}: {reason}{where}\n{''.join(traceback.format_exception(error))}"
