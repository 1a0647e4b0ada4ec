"""From the text of cells to numbers, as programs and people write them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boundlab.models.errors import InputError, shown
from boundlab.models.tabular.reading import type_flag

EXPORTED_GAPS = ["\\n", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!", "<na>"]
"""What databases and spreadsheets write where they have no value, in lower case."""
MISSING = ["", "?", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
MISSING += EXPORTED_GAPS
"""In a column of numbers or dates. Among text, most of these could be a category."""

SIGNS = "$€£¥₹%"
_PLAINER = str.maketrans("\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2019", "-  '")
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)")
_DRESSED = re.compile(rf"[(+\-{SIGNS} ]*[0-9][0-9.,' ]*[{SIGNS})]*")
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?)(?P<before>[{SIGNS}]?) ?(?P<late>[+-]?)"
    r"(?P<body>[0-9](?:[0-9.,' ]*[0-9.,])?|[.,][0-9]+|[iI]nf(?:inity)?\b)(?P<power>(?:[eE][+-]?[0-9]+)?) ?"
    rf"(?P<after>[{SIGNS}]|[\pL°][\pL°²³/.]{{0,11}}|)(?P<close>\)?)$"
)
_OTHER = {".": ",", ",": "."}
Marks = dict[str, Literal["decimal", "thousands"]]


class ColumnError(InputError):
    """One column cannot be read. `column` is its name."""

    def __init__(self, message: str, column: object = None) -> None:
        super().__init__(message)
        self.column = str(column)


def is_number(text: str, *, or_missing: bool = False, dressed: bool = False) -> bool:
    """Say whether a cell is a number with either decimal mark or, if `dressed`, one such as $1,200."""
    text = text.translate(_PLAINER)
    found = _NUMBER.fullmatch(text) or (dressed and len(text) < 50 and _DRESSED.fullmatch(text))
    return bool(found) or (or_missing and text.lower() in MISSING)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column of categories, with its missing cells marked."""
    return column.mask(gaps) if (gaps := column.isin(["", "?"])).any() else column


def plain_numbers(column: pd.Series) -> NDArray[np.float64] | None:
    """Read a column quickly, if it has only empty cells and numbers as programs write them."""
    cells = pa.array(column)
    try:
        for part in (cells[:100], cells):  # a cast that fails still takes its time
            numbers = pc.cast(pc.if_else(pc.equal(part, ""), None, part), pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Written:
    """A column of text, taken apart as numbers. The arrays have an entry for each of its distinct `texts`.

    Attributes:
        values: For each decimal mark, the number that a text then stands for, or NaN.
    """

    column: pd.Series
    codes: NDArray[np.intp]
    texts: pd.Series
    present: NDArray[np.bool_]
    units: NDArray[np.object_]
    values: Mapping[str, NDArray[np.float64]]

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Take a column apart."""
        codes, distinct = pd.factorize(column)
        texts = cells = pd.Series(distinct, dtype="str")
        for odd, usual in _PLAINER.items():
            cells = cells.str.replace(chr(odd), chr(usual))
        found = pc.extract_regex(pa.array(cells), _PARTS)
        part = {f.name: pd.Series(pc.struct_field(found, f.name), dtype="str").fillna("") for f in found.type}
        signs, units = part["open"] + part["sign"] + part["late"], part["before"] + part["after"]
        sound = (signs.str.len() < 2) & (part["open"].str.len() == part["close"].str.len())
        power = part["power"].mask((units == "%") & (part["power"] == ""), "e-2")
        values = {}
        for mark, other in _OTHER.items():
            indian = rf"(?:[{other}][0-9]{{2}})*[{other}][0-9]{{3}}"
            whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{indian}|(?:[{other}' ][0-9]{{3}})+)"
            valid = (
                sound & (part["body"] != "") & part["body"].str.fullmatch(rf"(?:{whole})(?:[{mark}][0-9]*)?")
            )
            digits = part["body"].str.replace(f"[{other}' ]", "", regex=True).str.replace(mark, ".") + power
            numbers = digits.where(valid).mask(cells.str.fullmatch("[+-]?[iI]nf(inity)?"), "inf")
            values[mark] = np.where(signs.isin(["(", "-"]), -1, 1) * numbers.astype("float64").to_numpy()
        present = ~cells.str.lower().isin(MISSING).to_numpy()
        return cls(column, codes, texts, present, units.to_numpy(object), values)

    @property
    def strays(self) -> NDArray[np.bool_]:
        """Which texts are no number, with either mark."""
        return self.present & np.isnan(self.values["."]) & np.isnan(self.values[","])

    @property
    def worded(self) -> NDArray[np.bool_]:
        """Which texts are a number with a unit in letters."""
        return ~np.isin(self.units, ["", *SIGNS]) & ~self.strays

    def without_strays(self, unit: str | None) -> tuple[Self, NDArray[np.bool_]]:
        """Empty the cells that are no finite number, or have another unit, and say which rows those are."""
        odd = self.strays | np.isinf(self.values["."]) | np.isinf(self.values[","])
        odd |= self.present & ~np.isin(self.units, ["", unit] if unit else ["", *SIGNS])
        values = {mark: np.where(odd, np.nan, each) for mark, each in self.values.items()}
        emptied = {"texts": self.texts.mask(odd, ""), "units": np.where(odd, "", self.units)}
        return replace(self, present=self.present & ~odd, values=values, **emptied), odd[self.codes]

    def only(self, mark: str) -> NDArray[np.bool_]:
        """Say which texts are a number with this decimal mark, and none with the other."""
        return ~np.isnan(self.values[mark]) & np.isnan(self.values[_OTHER[mark]])

    def first(self, chosen: NDArray[np.bool_]) -> str:
        """Name the first row with one of the chosen texts, in words that follow "line"."""
        place = chosen[self.codes].argmax()
        cell = shown(self.column.iloc[place])
        return f"{self.column.index[place]}: {cell} in column {self.column.name!r}"


class NumberReader:
    """Reads a file's numbers. Where 1,234 could be either, the other numbers show what the comma means.

    Args:
        where: What messages call the file and its rows.
        decimal: The mark that the user stated.
        usual_mark: The mark that files of its kind tend to have.
    Attributes:
        units: What stood beside each column's numbers.
        doubt: The complaint to raise, if no number has settled the ones that were last read.
    """

    def __init__(self, where: str, decimal: str | None = None, usual_mark: str = ".") -> None:
        self._where, self._stated, self._usual = where, decimal, usual_mark
        self._shown: dict[str, set[str]] = defaultdict(set)
        self._assumed: Marks = {}
        self.marks: Marks = {}
        self.units: dict[str, str] = {}
        self.notes: dict[object, str] = {}
        self.doubt: ColumnError | None = None

    def assume(self, marks: Marks) -> None:
        """Take these meanings for a point and a comma, where the numbers themselves show none."""
        self._assumed = marks

    def read(self, columns: Mapping[str, pd.Series | Written]) -> dict[str, pd.Series]:
        """Return the columns' numbers. Check `doubt` before using them."""
        plain = {
            name: pd.Series(numbers, column.index, name=name)
            for name, column in columns.items()
            if isinstance(column, pd.Series) and (numbers := plain_numbers(column)) is not None
        }
        written = {name: self._survey(name, column) for name, column in columns.items() if name not in plain}
        commas = any(each.texts.str.contains(",").any() for each in written.values())
        if commas or "," in (self._stated, self._usual, *self._anywhere):
            for name in list(plain):
                cells = columns[name]
                assert isinstance(cells, pd.Series)
                pointed = cells[cells.str.contains(".", regex=False)]
                if self._stated != "," and not pointed.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}").all():
                    self._shown[name].add(".")
                elif len(pointed):
                    written[name] = self._survey(name, cells)
        self.doubt = None
        return plain | {name: self._numbers(name, each) for name, each in written.items()}

    @property
    def _anywhere(self) -> set[str]:
        return set[str]().union(*self._shown.values())

    def _survey(self, name: str, column: pd.Series | Written) -> Written:
        written = column if isinstance(column, Written) else Written.of(column)
        if written.strays.any():
            raise ColumnError(
                f"{self._where} {written.first(written.strays)} is not a number. Correct it, leave the "
                f"cell empty, or give {type_flag(name, 'category')}.",
                name,
            )
        for unit in filter(None, pd.unique(written.units[written.present])):
            if self.units.setdefault(name, unit) != unit:
                raise ColumnError(
                    f"{self._where} {written.first(written.units == unit)} is not in {self.units[name]!r}, "
                    "as the others are. Give the column one unit.",
                    name,
                )
        self._shown[name] |= {mark for mark in _OTHER if written.only(mark).any()}
        return written

    def _numbers(self, name: str, written: Written) -> pd.Series:
        shown_marks = self._shown[name] or self._anywhere
        differs = np.abs(written.values["."]) != np.abs(written.values[","])
        differs &= written.present & ~written.only(".") & ~written.only(",")
        mark = self._stated or (min(shown_marks) if len(shown_marks) == 1 else ".")
        if not self._stated and len(shown_marks) != 1 and differs.any():
            seen = "," if written.texts[differs].str.contains(",").any() else "."
            meaning = self._assumed.get(seen)
            if self._usual == "," and seen == "." and _pads_only_some(written.texts[written.present]):
                meaning = "thousands"
            if meaning:
                mark = seen if meaning == "decimal" else _OTHER[seen]
            elif "," in (seen, self._usual):
                self.doubt = self.doubt or ColumnError(
                    f"{self._where} {written.first(differs)}: its {seen!r} may mark decimals or thousands. "
                    "Say which with --decimal point or --decimal comma.",
                    name,
                )
            if meaning and "," in (seen, self._usual):
                self._note("assumed", written, differs, mark)
        if (wrong := written.only(_OTHER[mark])).any():
            raise ColumnError(
                f"{self._where} {written.first(wrong)} does not have the decimal mark {mark!r} of the other "
                "numbers. Write them all in one way.",
                name,
            )
        used = written.texts[written.present]
        if mark == "," and used.str.contains(",").any():
            self.marks[","] = "decimal"
        if (grouped := written.texts.str.contains(f"[0-9][{_OTHER[mark]}][0-9]").to_numpy()).any():
            self.marks[_OTHER[mark]] = "thousands"
            if not self._stated:
                self._note("assumed", written, grouped, mark)
        return pd.Series(written.values[mark][written.codes], written.column.index, name=name)

    def _note(self, key: str, written: Written, chosen: NDArray[np.bool_], mark: str) -> None:
        place, other = chosen.argmax(), "comma" if mark == "." else "point"
        self.notes.setdefault(
            key,
            f"Read {shown(written.texts[place])} in {written.column.name!r} as "
            f"{written.values[mark][place]:.15g}, and so on. If the {other} marks decimals, and the other "
            f"thousands, give --decimal {other}.",
        )


def _pads_only_some(texts: pd.Series) -> bool:
    """Say whether 950 stands beside 1.200, where a writer of three decimals would have put 950.000."""
    return bool(texts.str.fullmatch("[1-9][0-9]{0,2}").any() and texts.str.contains(r"\.[0-9]{2}0$").any())
