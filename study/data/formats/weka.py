"""ARFF files, dense or sparse. A nominal attribute is text, even where its values look like numbers.

liac-arff reads the rows. It knows no dates and cuts decimals off an integer, so it is given plainer types.
"""

import re
from contextlib import suppress
from itertools import chain, takewhile

import pandas as pd

from boundlab.models.errors import InputError
from study.data.files import File
from study.data.limits import check_size

_ATTRIBUTE = re.compile(
    r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*?\}(?=\s*(?:%|$))|\w+)\s*(.*)""", re.I
)
_JAVA_DATES = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": "", '"': ""}
_PLAINER = {"integer": "numeric", "real": "numeric", "date": "string"}


def read_arff(file: File) -> pd.DataFrame:
    """Return the table."""
    import arff

    with file.text() as stream:
        head = list(takewhile(lambda line: not line.lstrip().lower().startswith("@data"), stream))
        declared = [match.groups() for line in head if (match := _ATTRIBUTE.match(line))]
        if file.whole:
            check_size(file, file.lines - len(declared), len(declared) - 1)
        header = [
            "@relation table",
            *(f"@attribute {n} {_PLAINER.get(k.lower(), k)}" for n, k, _ in declared),
        ]
        header += [""] * (len(head) - len(header))  # so that a bad row keeps its line number
        try:
            content = arff.load(chain(header, ["@data"], map(str.strip, stream)))
        except UnicodeError:
            raise
        except (arff.ArffException, ValueError, IndexError) as error:
            raise InputError(f"{file} is not valid ARFF: {_reason(error)}. Correct that line.") from None
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    for place, ((_, kind), (_, stated, form)) in enumerate(zip(content["attributes"], declared, strict=True)):
        column = table.iloc[:, place]
        column = column.astype("float64") if kind == "NUMERIC" else column.astype("str").astype("category")
        if stated.lower() == "date" and form.strip():
            pattern = re.sub("|".join(_JAVA_DATES), lambda part: _JAVA_DATES[part[0]], form.strip())
            with suppress(ValueError):  # it stays text, which is then read as any other file's dates are
                column = pd.to_datetime(column.astype("str"), format=pattern)
        table.isetitem(place, column)
    return table


def _reason(error: Exception) -> str:
    try:
        return " ".join(str(error).split())[:200].rstrip(".")
    except (TypeError, ValueError):  # liac-arff formats its message with the row in it, which may hold a %
        return f"a bad row at line {getattr(error, 'line', '?')}"
