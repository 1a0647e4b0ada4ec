"""JSON Lines: an object on each line. A nested key is the column a.b."""

import json
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from boundlab.models.errors import InputError
from study.data.files import File
from study.data.limits import check_size

_BLOCK_LINES = 20_000


def read_json_lines(file: File) -> pd.DataFrame:
    """Return the table, with line numbers for an index. An absent key is a missing value."""
    if file.whole:
        check_size(file, file.lines)
    if not (blocks := list(_blocks(file))):
        raise InputError(f"{file} has no rows of data. Check that it is the right file.")
    table = pd.concat(blocks)
    check_size(file, len(table) if file.whole else 0, table.shape[1] - 1)
    # An object that is null on some line leaves an empty column of its own name.
    parents = {name[:end] for name in table.columns for end, letter in enumerate(name) if letter == "."}
    empty = table.columns[table.isna().all()]
    return table.astype(dict.fromkeys(empty, float)).drop(columns=[*parents & {*empty}]).infer_objects()


def _blocks(file: File) -> Iterator[pd.DataFrame]:
    with file.text() as stream:
        lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
        keys = set[str]()
        while records := {
            number: _record(file, number, line) for number, line in islice(lines, _BLOCK_LINES)
        }:
            keys.update(*records.values())  # a few keys on each line can make a vast table
            check_size(file, file.lines if file.whole else len(records), len(keys) - 1)
            yield pd.json_normalize(list(records.values())).set_axis(list(records))


def _record(file: File, number: int, line: str) -> dict[str, object]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
        reason = "it holds another kind of value"
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too deep or too long").lower()
    raise InputError(f"{file}, line {number} is not one JSON object: {reason}. Put one object on each line.")
