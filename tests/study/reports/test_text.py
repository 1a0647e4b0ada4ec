import csv
import io

import pandas as pd
from markdown_it import MarkdownIt

from study.reports import Table
from study.reports.render.latex import to_latex
from study.reports.render.text import to_csv, to_markdown

NASTY = ["<b>x</b>", "a|b", "*a* _b_ `c`", "[a](b)", "![a](b)", "&amp;", "~~a~~", "\\*"]


def test_markdown_renders_every_cell_as_the_text_it_holds():
    page = to_markdown(Table("t", "caption", pd.DataFrame({"name_of_it": NASTY})))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(page)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all(part.type == "text" for cell in cells for part in cell)
    assert ["".join(part.content for part in cell) for cell in cells] == ["caption", "name_of_it", *NASTY]


def test_latex_gets_no_command_from_a_cell():
    table = Table("t", "50% & more", pd.DataFrame({"a_b": [r"\input{x}", "[1] $#"]}))
    for part in (r"50\% \& more", r"a\_b", r"\textbackslash{}input\{x\}", r"{[}1] \$\#"):
        assert part in to_latex(table)


def test_latex_keeps_pairs_apart_and_hides_from_pdflatex_what_would_stop_it():
    text = to_latex(Table("t", "Table 2: x", pd.DataFrame({"a--b": ["Łódź 数"]})))
    assert r"a-{}-b" in text
    assert r"Łódź \ifdefined\Uchar 数\else(U+6570)\fi{}" in text
    assert r"\caption{The paper's Table 2: x}" in text


def test_latex_breaks_the_cells_of_a_table_only_if_it_is_too_wide():
    cells = pd.DataFrame([["0.089 (0.140, -0.051)"] * 6])
    assert r"0.089\\" not in to_latex(Table("t", "", cells.iloc[:, :3]))
    assert r"\\-0.051)" in to_latex(Table("t", "", cells))


def test_csv_keeps_every_digit_and_disarms_formulas():
    cells = pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", "a,\n"], "value": [0.1 + 0.2, -1.0, 3000.0, None]})
    assert list(csv.reader(io.StringIO(to_csv(cells)))) == [
        ["'=name", "value"],
        ["'=1+1", "0.30000000000000004"],
        ["'@x", "-1"],
        ["'-2+3", "3000"],
        ["a,\n", ""],
    ]


def test_a_sign_alone_is_a_label_and_no_formula():
    assert to_csv(pd.DataFrame({"label": ["+", "-", "+ A1"]})) == "label\n+\n-\n'+ A1\n"
