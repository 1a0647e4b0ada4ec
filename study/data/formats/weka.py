"""ARFF files, dense or sparse. A nominal attribute is text, even where its values look like numbers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pandas as pd

from study.data.files import File
from study.data.limits import check_size
from study.errors import InputError

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""", re.IGNORECASE | re.DOTALL)
_JAVA_DATES = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": "", '"': ""}


def read_arff(file: File) -> pd.DataFrame:
    """Return the table."""
    import arff

    patterns: dict[int, str] = {}
    with file.text() as stream:
        try:
            content = arff.load(_plainer(stream, patterns), return_type=arff.DENSE_GEN)
            attributes = content["attributes"]
            if file.whole:
                check_size(file, file.lines - len(attributes), len(attributes) - 1)
            stream.seek(0)
            content = arff.load(_plainer(stream, patterns))  # only this way names a bad row's line
        except InputError:
            raise
        except (arff.ArffException, ValueError, IndexError) as error:
            raise InputError(f"{file} is not valid ARFF: {_reason(error)}. Correct that line.") from None
    table = pd.DataFrame(content["data"], columns=[name for name, _ in attributes], dtype=object)
    for place, (_, kind) in enumerate(attributes):
        column = table.iloc[:, place]
        column = column.astype("float64") if kind == "NUMERIC" else column.astype("str").mask(column.isna())
        if patterns.get(place):
            with suppress(ValueError):  # it stays text, which is then read as any other file's dates are
                column = pd.to_datetime(column, format=patterns[place])
        table.isetitem(place, column)
    return table


def _plainer(lines: Iterable[str], patterns: dict[int, str]) -> Iterator[str]:
    """Reword what liac-arff cannot read: tabs, dates, and decimals in an attribute declared as integer."""
    place = 0
    for line in lines:
        if match := _ATTRIBUTE.fullmatch(line.rstrip()):
            name, kind = match.groups()
            kind = kind[: kind.rfind("}") + 1] if re.match(r"\{.*\}\s*%", kind) else kind
            if kind.lower().startswith("date"):
                pattern = re.sub("|".join(_JAVA_DATES), lambda part: _JAVA_DATES[part[0]], kind[4:].strip())
                patterns[place], kind = pattern, "string"
            elif kind.lower().startswith("string"):
                kind = "string"
            elif kind.lower().startswith(("integer", "real", "numeric")):
                kind = "numeric"
            line, place = f"@attribute {name} {kind}", place + 1
        elif line.lstrip().lower().startswith("@relation"):
            line = "@relation table"
        yield line.strip()


def _reason(error: Exception) -> str:
    try:
        return " ".join(str(error).split())[:200].rstrip(".")
    except (TypeError, ValueError):  # liac-arff formats its message with the row in it, which may hold a %
        return f"a bad row at line {getattr(error, 'line', '?')}"
