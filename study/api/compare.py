"""`boundlab compare` as a Python function."""

from collections.abc import Sequence
from typing import Any

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.comparing.entries import Layout
from boundlab.models.errors import in_python
from boundlab.models.files import path_of
from boundlab.models.results import Result
from study.data.options import FileOptions
from study.data.sources import Sources
from study.fit.compare import compare_table
from study.fit.scored import Folder, Outputs


@in_python()
def compare(
    data: Any,
    *,
    target: str | None = None,
    prediction: Sequence[str] = (),
    score: Sequence[str] = (),
    positive: Any = None,
    value: str | None = None,
    between: str | None = None,
    pair: str | None = None,
    claims: Sequence[str] = (),
    by: Sequence[str] = (),
    costs: Sequence[str] = (),
    cap: float | None = None,
    range: tuple[float, float] | None = None,
    group: str | None = None,
    time: str | None = None,
    independent: bool = False,
    confidence: float = 0.965,
    out: Folder = None,
    runs: Folder = None,
    **file_options: Any,
) -> Result:
    """Bound the differences between models, from their answers on rows that none has seen.

    `data` is a path or a DataFrame. It has a `target` and a `prediction` or `score` column for each model, or
    it is a log with a `value` for each model (`between`) and item (`pair`). The arguments are the command's
    options.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"y": [0, 1] * 100, "old": [0, 0, 0, 1] * 50, "new": [0, 1] * 100})
    >>> print(compare(table, target="y", prediction=["old", "new"], independent=True).sentences[0])
    'new' is better than 'old': its error is lower by between ... percentage points.
    """
    prediction, score = ([each] if isinstance(each, str) else list(each) for each in (prediction, score))
    layout = Layout(prediction, score, None if positive is None else str(positive), value, between, pair)
    asked = ClaimOptions(
        claims, (), by, group, time, confidence, independent, costs=costs, cap=cap, range=range
    )
    sources = Sources(target=target, options=FileOptions.of(file_options))
    return compare_table(sources, data, layout, asked, Outputs(path_of(out), path_of(runs)))
