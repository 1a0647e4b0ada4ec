"""Tables as LaTeX, in which the user's text stays text."""

import re
import textwrap
import unicodedata

from study.reports import Table
from study.reports.render.text import cell_texts

_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # after a line break, these two would be read as its options
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
} | {character: f"\\{character}" for character in "&%$#_{}"}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆœŒøØłŁ°µ]")
_PAGE = (85, 40)  # the characters across and the lines down that an article holds under a caption


def latex_text(text: str) -> str:
    """Escape whatever LaTeX would act on."""
    escaped = "".join(map(_character, " ".join(text.split())))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # or each pair would become one dash or quotation mark


def _character(character: str) -> str:
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    if character < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character)):
        return character
    # pdfLaTeX stops at a character that it does not know. The engines that take any have \Uchar.
    code = f"(U+{ord(character):04X})"
    return rf"\ifdefined\Uchar {character}\else{code}\fi{{}}" if character.isprintable() else code


def to_latex(table: Table) -> str:
    """Return a table environment, shrunk to the page if it is larger. It needs booktabs and graphicx."""
    wrappings = (_wrapped(cell_texts(table.cells), width) for width in (1000, 22, 16, 12, 8))
    header, *rows = (" & ".join(map(_stacked, row)) + r" \\" for row in min(wrappings, key=_overflow))
    caption = re.sub(r"^Table \d:", r"The paper's \g<0>", table.caption)  # LaTeX adds a number of its own
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\small\setlength{\belowcaptionskip}{6pt}\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex_text(caption)}}}",
            r"\resizebox*{!}{\ifdim\totalheight>.78\textheight.78\textheight\else\totalheight\fi}{%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (table.cells.shape[1] - 1)}}}",
            *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
            r"\end{tabular}}}",
            r"\end{table}",
            "",
        ]
    )


def _wrapped(rows: list[list[str]], width: int) -> list[list[list[str]]]:
    """Break the cells into lines, all but each row's label."""
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [[[label], *(wrapper.wrap(cell) or [""] for cell in cells)] for label, *cells in rows]


def _overflow(rows: list[list[list[str]]]) -> float:
    """Return how many times too wide or too long a table is for the page, or 1 if it fits."""
    across = sum(2 + max(len(line) for cell in column for line in cell) for column in zip(*rows, strict=True))
    down = sum(max(map(len, row)) for row in rows)
    return max(1, across / _PAGE[0], down / _PAGE[1])


def _stacked(lines: list[str]) -> str:
    joined = r"\\".join(map(latex_text, lines))
    return joined if len(lines) == 1 else rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{joined}\end{{tabular}}"
