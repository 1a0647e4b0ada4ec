"""From text to dates, without guessing between day-first and month-first."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boundlab.models.errors import InputError, shown
from boundlab.models.tabular.cells import MISSING
from boundlab.models.tabular.reading import type_flag

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:end]: n for n, name in enumerate(_MONTHS.split(), 1) for end in (3, None)} | {"sept": 9}
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone>[+-]\d\d(?::?\d\d)?))?)?"
)
_WEEKDAY, _DAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<either>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark)" + _YEAR,
        r"(?=\d\d\.\d\d|.*\d{4})(?P<either>\d\d?)(?P<mark>\.)(?P<other>\d\d?)\."
        + _YEAR,  # not version 1.2.10
        _DAY + r"\.?[ /-]?(?P<month>[a-z]{3,9})\.?,?[ /-]?" + _YEAR,
        r"(?P<month>[a-z]{3,9})\.?[ -]" + _DAY + r",?[ -]" + _YEAR,
    )
]
_ORDERS = ("day-first", "month-first")
_SAMPLE = 50


def is_date_text(text: str) -> bool:
    """Say whether a cell is a date, in either order."""
    return any(_readings(text.lower()))


class DateReader:
    """Reads one column's dates, and learns from them whether the day or the month comes first.

    `stated` is the type that the user gave it: date, date:day-first, date:month-first or date:FORMAT.
    """

    def __init__(self, where: str, stated: str | None = None) -> None:
        self._where, self._stated, self._format = where, bool(stated), (stated or "").partition(":")[2]
        self._orders = [0, 1]
        self._open: pd.Series | None = None
        if self._format in _ORDERS:
            self._orders, self._format = [_ORDERS.index(self._format)], ""

    def read(self, column: pd.Series) -> pd.Series:
        """Return the column's dates, or raise InputError for the first cell that is not surely one."""
        dates, strays = self.read_some(column)
        if strays.any():
            unclear = all(self._readings(str(column[strays].iloc[0]).strip().lower())) and self.doubt
            fault = (
                "may have the day or the month first"
                if unclear
                else "is no date, or not written like the others"
            )
            raise InputError(
                f"{self._where} {column.index[strays][0]}: {shown(column[strays].iloc[0])} in column "
                f"{column.name!r} {fault}. Write dates as YYYY-MM-DD, or state their form as in "
                f"{type_flag(column.name, 'date:%d/%m/%Y')}."
            )
        return dates

    def read_some(self, column: pd.Series) -> tuple[pd.Series, NDArray[np.bool_]]:
        """Return the dates that are sure, and which rows hold something else."""
        if not self._format and (dates := _iso(column)) is not None:
            return dates, np.zeros(len(column), bool)
        codes, texts = pd.factorize(_present(column.reset_index(drop=True)).reindex(range(len(column))))
        readings = [self._readings(text) for text in texts.tolist()]
        for code, reading in enumerate(readings):
            self._orders = [order for order in self._orders if reading[order]] or self._orders
            if reading[0] != reading[1] and self._open is None:
                self._open = column[codes == code].iloc[:1]
        doubt = self.doubt
        sure = [None if doubt and each[0] != each[1] else each[self._orders[0]] for each in readings]
        dates = pd.Series([*sure, None], dtype="datetime64[us]").to_numpy()[codes]
        return pd.Series(dates, column.index, name=column.name), np.isnat(dates) & (codes >= 0)

    def assume(self, order: str | None) -> None:
        """Take this order, if the dates themselves show none."""
        if order and len(self._orders) > 1:
            self._orders = [_ORDERS.index(order)]

    @property
    def order(self) -> str | None:
        """The order that the dates were read in, if it made a difference."""
        return None if self._open is None else _ORDERS[self._orders[0]]

    @property
    def doubt(self) -> bool:
        """Whether the dates so far fit both orders. With dots, the day comes first."""
        return (
            self._open is not None
            and len(self._orders) > 1
            and not re.match(r"\D*\d+\.", str(self._open.iloc[0]))
        )

    @property
    def note(self) -> str | None:
        """Say which order was taken, if it made a difference."""
        if self._open is None or self._stated:
            return None
        text, name = str(self._open.iloc[0]), self._open.name
        return (
            f"Read the dates in {name!r} {self.order}, so {text!r} is "
            f"{self._readings(text.lower())[self._orders[0]]:%d %B %Y}. State another form as in "
            f"{type_flag(name, 'date:%y-%m-%d')}."
        )

    def _readings(self, text: str) -> tuple[datetime | None, datetime | None]:
        if pattern := self._format or ("%Y%m%d" if self._stated and len(text) == 8 else ""):
            with suppress(ValueError, OverflowError, re.error):
                date = datetime.strptime(text, pattern)
                return (date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date,) * 2
        return _readings(text) if not self._format or re.match(r"\d{4}-\d\d-", text) else (None, None)


def _iso(column: pd.Series) -> pd.Series | None:
    """Read a column quickly, if it has only empty cells and dates as programs write them."""
    if isinstance(column.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            dates = pc.cast(pa.array(column.mask(column == "")), pa.timestamp("us"))
            return pd.Series(dates.to_numpy(zero_copy_only=False), column.index, name=column.name)
    return None


def _present(column: pd.Series) -> pd.Series:
    texts = column.dropna().astype("str").str.strip().str.lower()
    return texts[~texts.isin([*MISSING, "nat"])]


def looks_dated(column: pd.Series) -> bool:
    """Say whether most of a column's first cells are dates."""
    filled = np.flatnonzero(column.notna() & (column != ""))[: 20 * _SAMPLE]
    sample = _present(column.iloc[filled]).iloc[:_SAMPLE].tolist()
    return bool(sample) and bool(np.mean([*map(is_date_text, sample)]) > 0.8)


def _readings(text: str) -> tuple[datetime | None, datetime | None]:
    """Return what the text means with the day first, and with the month first."""
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS if len(text) < 80)), None)
    if match is None:
        return None, None
    parts = match.groupdict()
    if "either" in parts:
        return _date(parts, parts["other"], parts["either"]), _date(parts, parts["either"], parts["other"])
    date = _date(parts, _MONTH.get(parts["month"], parts["month"]), parts["day"])
    return date, date


def _date(parts: dict[str, str], month: str | int, day: str) -> datetime | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    time = f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{parts['zone'] or ''}"
    with suppress(ValueError, OverflowError):
        date = datetime.fromisoformat(f"{year:04}-{int(month):02}-{int(day):02}T{time}")
        return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    return None
