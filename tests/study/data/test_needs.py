"""Tables of which only some columns are needed, tables with no target, JSON Lines, and free text."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boundlab.models.errors import InputError
from study.data.sources import Sources
from study.engine.plan import plan_runs
from study.families import Job
from study.families.pnn.stages import learn_priors

MESSY = "said,odd,,odd,price,size,wild,truth\n" + "".join(
    f"{'ab'[n % 2]},1,x,2,{'$€'[n % 2]}{n},{n + 0.5 if n else 'big'},{n or 'inf'},{'ab'[n % 3 > 0]}\n"
    for n in range(30)
)


def test_only_the_needed_columns_must_be_readable(write):
    path = write(MESSY)
    dataset = Sources().load(path, needs=["Said"])
    assert list(dataset.inputs) == ["said", "odd", "column_3", "odd (column 4)", "price", "size"]
    assert dataset.inputs["price"][1] == "€1" and dataset.target.name == "truth"
    assert Sources().load(path, needs=[]).description == dataset.description
    for name, message in {
        "odd": "two columns",
        "price": "one unit",
        "size": "'big'",
        "wild": "infinite",
    }.items():
        with pytest.raises(InputError, match=message):
            Sources().load(path, needs=[name])


def test_a_table_may_have_no_target_and_be_in_memory(write):
    frame = pd.DataFrame({"score": [0.5, np.nan, 1], "tokens": [[1], [], [2, 3]]})
    for source in (frame, write(frame.to_parquet(), "t.parquet"), write("score\n0.5\nNA\n1\n")):
        dataset = Sources().load(source, needs=["score"], labelled=False)
        assert dataset.inputs.equals(frame[["score"]]) and dataset.target.name is None


def test_nested_keys_of_json_lines_are_columns(write):
    rows = [{"doc": {"id": "01", "n": 2}, "ok": 1}, {"doc": None, "ok": 0}, {"ok": 1, "doc": {"n": 3.5}}]
    text = "\n\n".join(map(json.dumps, rows))
    for name in ("log.jsonl", "log.txt"):
        dataset = Sources(target="ok").load(write(text, name))
        assert dataset.inputs.fillna({"doc.id": "", "doc.n": 0}).to_dict("list") == {
            "doc.id": ["01", "", ""],
            "doc.n": [2, 0, 3.5],
        }
    for last in ('{"ok": ', "[1]"):
        with pytest.raises(InputError, match="line 6 is not one JSON object"):
            Sources().load(write(f"{text}\n{last}", "log.jsonl"))


def test_a_classifier_reads_free_text_and_a_regression_does_not():
    table = pd.DataFrame(
        {"say": [f"one of the {n} best" for n in range(30)], "x": np.arange(30) % 4, "y": [0, 1] * 15}
    )
    labelled, measured = Sources().load(table), Sources(classes=False).load(table)
    assert (labelled.kinds["say"], labelled.description.worded) == ("text", True)
    assert (measured.kinds["say"], measured.description.worded) == ("left out", False)


def test_a_study_learns_from_free_text_under_keys_of_its_own(planned, write):
    rows = "".join(f"case {n} went {['badly', 'well'][n % 2]} today,{n % 2}\n" for n in range(200))
    write(f"say,y\n{rows}", "t.csv")
    study, dataset, [run] = planned(write("data: [t.csv]\ngrid: {width: 4, prior_epochs: 1}\n", "s.yaml"))
    [before] = plan_runs(study, replace(dataset.description, worded=False), [run.settings])
    [prior] = learn_priors(dataset, [Job(run.settings, {})], "cpu")
    assert run.keys[0] != before.keys[0]
    assert {"badly", "well"} <= set(prior.notes["preprocessing"]["encoders"][0]["words"])
