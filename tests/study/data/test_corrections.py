"""Files as people really have them: what is read, what is said, and the options that overrule it."""

import io
import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from boundlab.models.errors import InputError
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.preprocessing import Preprocessing
from study.config.study_file import read_study_file
from study.data.blocks import read_blocks
from study.data.options import FileOptions
from study.data.sources import Sources
from study.fit.export import export
from study.reports.settings import importances
from study.tracking.provenance import Provenance


@pytest.fixture
def read(write):
    def load(content, name="t.csv", target=None, **options):
        dataset = Sources(target=target, options=FileOptions(**options)).load(str(write(content, name)))
        return dataset, " ".join([*dataset.warnings, *dataset.notes])

    return load


def column(*cells, sep=","):
    return pd.DataFrame({"v": cells, "y": (["p", "q"] * 50)[: len(cells)]}).to_csv(index=False, sep=sep)


def workbook(active=0, merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.active = active
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "values", "said"),
    [
        (column("6,718", "950", "1,204,000"), {}, [6718, 950, 1204000], "--decimal comma"),
        (column("6,718", "2,500"), {"decimal": "comma"}, [6.718, 2.5], ""),
        (column("$5", "($1,200.50)", "-$3"), {}, [5, -1200.5, -3], "'v' in $"),
        (column("12.3%", "7 %"), {}, [0.123, 0.07], "50% is 0.5"),
        (column("1.234,5 €", "7 €", sep=";"), {}, [1234.5, 7], "in €"),
        (column("1'234.5", "12 000", "1,23,456"), {}, [1234.5, 12000, 123456], ""),
        (column("800", "3.400", sep=";"), {}, [800, 3400], "--decimal point"),
        (column("1.125", "3.405", sep=";"), {}, [1.125, 3.405], "--decimal comma"),
        (column("\\N", "#DIV/0!", "2"), {}, [-9, -9, 2], "Missing"),
        (column(*(f"{n}.5 cm" for n in range(12))), {}, [n + 0.5 for n in range(12)], "in cm"),
        (column("36 months", "60 months"), {}, ["36 months", "60 months"], "categories"),
        (column("36 months", "60 months"), {"types": {"V": "number"}}, [36, 60], "in months"),
        (column(*map(str, range(12)), "7B"), {}, [*map(str, range(12)), "7B"], "--type v=number"),
        (column(*(f"{n}.5" for n in range(12)), "<1"), {}, [*np.arange(12) + 0.5, -9], "line 14: '<1'"),
        (column("01", "2"), {"types": {"v": "category"}}, ["01", "2"], ""),
        (column("20240229", "19991231"), {}, [20240229, 19991231], "--type v=date"),
        (column("20240229", ""), {"types": {"v": "date"}}, [pd.Timestamp("2024-02-29"), -9], ""),
        (column("22-03-14", ""), {}, [pd.Timestamp("2014-03-22"), -9], "22 March 2014"),
        (column("22-03-14", ""), {"types": {"v": "date:%y-%m-%d"}}, [pd.Timestamp("2022-03-14"), -9], ""),
        (column("1/2/2024", ""), {"types": {"v": "date:month-first"}}, [pd.Timestamp("2024-01-02"), -9], ""),
        (column("да", "нет").encode("cp1251"), {}, ["äà", "íåò"], "--encoding"),
        (column("да", "нет").encode("cp1251"), {"encoding": "cp1251"}, ["да", "нет"], ""),
        (column("x" * 200_000, "b"), {}, ["x" * 200_000, "b"], ""),
        ('v\ty\n"Big\tp\nok\tq\n32"\tp\n', {}, ['"Big', "ok", '32"'], "quotes"),
        ("k,v,y\na,1,5\nb,2,6\nTotal,3,11\nMean,1.5,5.5\n\nSource: us\n", {}, [1, 2], "line 7"),
        ("k,v,y\na,1,5\nb,2,6\nTotal,3,11\n", {"lines": "2-"}, [1, 2, 3], ""),
        ("v,y\n1,p\n2,q\n3,p\nEND\n", {"lines": "2-3"}, [1, 2], ""),
        ("v,w,y\nkg,m,kind\n1,2,p\n3,4,q\n", {}, [1, 3], "units"),
        ('"v" "y"\n"1" 5 "p"\n"2"  7 "q"\n"3" 8 "q"\n', {}, [5, 7, 8], "numbers the rows"),
        ("v,y,remark\n1,p\n2,q,fine\n3,p\n", {"drop": ["remark"]}, [1, 2, 3], "--drop"),
        ("about,this\nv,y\n1,p\n2,q\n", {"header": 2}, [1, 2], ""),
        (workbook(0, ["A2:A3"], s=[["v", "y"], ["n", 1], [None, 2], ["s", 3]]), {}, [*"nns"], "Merged"),
        (workbook(s=[["v", "y"], [1, 2, *[None] * 16381, "x"], [3, 4]]), {}, [1, 3], "XFD"),
        (workbook(s=[["v", "y"], [1, "p"], [2, "#VALUE!"], [3, "q"]]), {}, [1, 3], "'#VALUE!' as no target"),
        (workbook(a=[["v", "y"]] + [[1, 2]] * 9, b=[["v", "y"], [7, 1]]), {"sheet": "b"}, [7], ""),
        (workbook(s=[["v", "y"], [1, 2], ["=A2", 3]]), {}, [1, -9], "Formulas with no saved value, as in A3"),
        ("@relation r\n@attribute v {a,b} % note\n@attribute y real\n@data\na,1\nb,2\n", {}, [*"ab"], ""),
        (pd.DataFrame({"v": [0.5, 2], "x": 1, "y": 2}).set_index("v").to_parquet(), {}, [0.5, 2], ""),
        (
            pd.DataFrame({"v": [f"{n}.25" for n in range(12)], "y": 1}).to_parquet(),
            {},
            [n + 0.25 for n in range(12)],
            "text",
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_column_is_read_right_and_each_guess_is_said(content, options, values, said, read):
    dataset, notes = read(content, **options)
    assert dataset.inputs["v"].astype(object).fillna(-9).tolist() == values
    assert said in notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (column("1,250", "3,500", sep=";"), {}, "line 2: '1,250'.* --decimal"),
        (column("1,5", "2.5"), {}, "line 2: '1,5'.* in one way"),
        (column(*(f"{n}.5" for n in range(12)), "low"), {}, "line 14: 'low'.* --type v=category"),
        ("y,v,w,remark\np,1,2,\nq,3,400,5,\np,6,7,\n", {}, "line 3: 5 cells"),
        ("v,y\nnorth\0,p\nsouth,q\n", {}, "line 2 has a NUL"),
        ("y\np\nq\np\n", {}, "1 columns"),
        ("a,b,\nv,w,y\n1,2,p\nu,4,q\n", {"target": "y"}, "--header 2"),
        (column("1", "few"), {"types": {"v": "number"}}, "line 3: 'few'"),
        (column("1", "2"), {"types": {"v": "date"}}, "line 2: '1'.* is no date"),
        (column("1", "2"), {"types": {"vv": "date"}}, "Did you mean 'v'"),
        (column("1", "2"), {"drop": ["y"], "target": "y"}, "1 columns"),
        (column("1", "2"), {"sheet": "s"}, "no bearing"),
        (column("é", "b").encode("latin-1"), {"encoding": "utf-8"}, "--encoding"),
        ("v,y\n1,p\nPage 2\n2,q\n3,q\n", {}, "line 3: 1 cells"),
        (workbook(rows=[["v", "y"], [1, 2]]), {"sheet": "row"}, "Did you mean 'rows'"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_what_is_in_doubt_is_refused_with_its_cause(content, options, message, read):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_labels_with_a_unit_and_years_in_a_header_stay_as_typed(read):
    dataset, _ = read("land,2019,2020,off\nA,1.5,2,0%\nB,1.7,3,50%\n")
    assert (dataset.target.tolist(), list(dataset.inputs)) == (["0%", "50%"], ["land", "2019", "2020"])


def test_a_folder_of_parquet_files_with_uuids_is_one_table(tmp_path):
    import pyarrow.parquet as pq

    ids = pa.array([uuid.UUID(int=n).bytes for n in range(20)], pa.uuid())
    pq.write_to_dataset(
        pa.table({"id": ids, "x": np.arange(20) / 3, "y": ["a", "b"] * 10}), tmp_path / "p", ["y"]
    )
    dataset = Sources().load(str(tmp_path / "p"))
    assert (dataset.kinds, dataset.description.rows) == ({"id": "left out", "x": "number"}, 20)
    assert len(pd.concat(read_blocks(tmp_path / "p", Preprocessing.fit(dataset.inputs)))) == 20


def test_a_stated_type_keeps_an_identifier_and_changes_the_fingerprint(read):
    content = "id,x,y\n" + "".join(f"{n},{n % 3},{n % 2}\n" for n in range(30))
    (plain, _), (stated, _) = read(content), read(content, types={"id": "number"})
    assert (plain.kinds["id"], stated.kinds["id"]) == ("left out", "number")
    assert plain.description.fingerprint != stated.description.fingerprint


def test_new_rows_are_read_as_the_training_file_was(read, write):
    content = 'note,price,zip,on,y\na,"$1,200",01,24-03-02,p\nb,$5,2,24-04-20,q\n'
    dataset, _ = read(content, drop=["note"], types={"zip": "category", "on": "date:%y-%m-%d"})
    stored = json.dumps(Preprocessing.fit(dataset.inputs, reading=dataset.reading).to_json())
    fitted = Preprocessing.from_json(json.loads(stored))
    for text in (
        'price,zip,on\n"$1,200",01,24-03-02\n',
        'a,"1,200",01,24-03-02\n',
        "on,zip,price\n2024-03-02,01,1200\n",
    ):
        [block] = read_blocks(write(text), fitted)
        assert block.iloc[0].tolist() == [1200, "01", pd.Timestamp("2024-03-02")]
    [block] = read_blocks(write("price,zip,on\n€4,01,\n"), fitted, warn=(heard := []).append)
    assert block["price"].isna().all() and "no number in $, such as '€4'" in heard[-1]


def test_each_new_row_gets_a_line_and_a_workbook_is_read_where_it_opens(write):
    fitted, heard = Preprocessing.fit(pd.DataFrame({"a": [1, 3], "b": [2, 4]})), []
    [block] = read_blocks(write("a,b\n1,2\n,\n\n3,4\n,\n"), fitted, warn=heard.append)
    assert block["a"].fillna(0).tolist() == [1, 0, 3] and "line 3" in heard.pop()
    book = workbook(1, old=[["a", "b"]] + [[1, 2]] * 5, new=[["a", "b"], [7, 8]])
    [block] = read_blocks(write(book, "b.xlsx"), fitted, warn=heard.append)
    assert block["a"].tolist() == [7] and "sheet 'new'" in heard.pop()


def test_a_table_that_an_earlier_release_read_differently_is_found_again(write):
    path = str(write(column(*(f"{n} kg" for n in range(30)))))
    then = pd.DataFrame({"v": [f"{n} kg" for n in range(30)]}), pd.Series(["p", "q"] * 15, name="y")
    assert Sources().load(path).inputs["v"][1] == 1
    assert Sources().load_again(path, fingerprint(*then, {})).inputs["v"][1] == "1 kg"


def test_describe_shows_the_reading(command, orders, write):
    path = write(orders.assign(say=[f"one of the {n} best" for n in range(60)]).to_csv(index=False))
    flags = ["--target=late", "--drop=remark", "--type=items=category"]
    found = json.loads(command("study", "describe", path, *flags, "--json").stdout)
    assert (found["rows"], found["target"], found["labels"]) == (60, "late", ["no", "yes"])
    kinds = "left out,left out,number,category,date,category,text,left out"
    assert list(found["columns"].values()) == kinds.split(",")
    assert f"'yes'  {(orders['late'] == 'yes').sum()} rows" in command("study.describe", path, *flags).stdout
    assert json.loads(command("study.describe", path, "--target=price", "--json").stdout)["labels"] is None
    assert "Did you mean 'number'" in command("study.describe", path, "--type=items=numbr", status=2).stderr


def test_a_studys_options_reach_its_bundle(run, table, command, tmp_path):
    table.assign(leak=table["label"], code=table.index % 3).to_csv("t.csv", index=False)
    runs = run(file={"drop": "leak", "target": "label"}, data="t.csv", types={"code": "category"})
    export(runs["run_id"][0], tmp_path / "b", tmp_path / "runs")
    stored = Preprocessing.from_json(json.loads((tmp_path / "b" / "preprocessing.json").read_text()))
    assert (stored.kind("leak"), stored.kind("code")) == ("left out", "category")
    assert "passes" in command("study.verify", "b", "t.csv", cwd=tmp_path).stdout
    options = FileOptions(drop=["a b"], types={"x=1": "date:%d"}, header=0)
    assert Provenance.parse(str(origin := Provenance("s", "t", options=options))) == origin


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: " + "[" * 5000, "30 levels"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "200,000 values",
        ),
        ("grid: &a {lr: *a}", "200,000 values"),
    ],
    ids=["deep", "aliases", "endless"],
)
def test_a_study_file_keeps_to_the_limits(text, message, write):
    with pytest.raises(InputError, match=message):
        read_study_file(str(write(text, "s.yaml")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_study_file_may_have_any_usual_encoding(encoding, write):
    assert read_study_file(str(write("title: Größe €\n".encode(encoding), "s.yaml")))[0].title == "Größe €"


@pytest.mark.parametrize("gap", [1e-3, 1e-9, 1e-16])
def test_results_that_nearly_tie_have_importances(gap):
    runs = pd.DataFrame({"a": [1, 2], "score": [0.25, 0.25 + gap]})
    assert importances(runs, ["a"], "score") == {"a": pytest.approx(1)}
