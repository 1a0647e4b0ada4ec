"""`boundlab audit` as a Python function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boundlab.models.auditing.sources import Fitted, Source
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, in_python
from boundlab.models.files import path_of
from boundlab.models.results import Result
from boundlab.models.tabular.frames import as_frame, is_frame
from study.data.options import FileOptions
from study.data.sources import Sources
from study.fit.audit import AuditOptions, audit_table
from study.fit.scored import Folder, Outputs

_MOST_CELLS = 50_000_000  # of a sparse matrix, to be made dense


@in_python()
def audit(
    data: Any = None,
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    model: Any = None,
    target: str | None = None,
    prediction: str | None = None,
    score: str | None = None,
    positive: Any = None,
    bundle: Folder = None,
    y_true: ArrayLike | None = None,
    y_pred: ArrayLike | None = None,
    y_score: ArrayLike | None = None,
    claims: Sequence[str | Callable[[Any, Any], ArrayLike]] = (),
    checks: Sequence[str] = (),
    require: str | Sequence[str] | None = None,
    by: Sequence[str] = (),
    gap: Sequence[str] = (),
    costs: Sequence[str] = (),
    cap: float | None = None,
    range: tuple[float, float] | None = None,
    group: str | None = None,
    time: str | None = None,
    independent: bool = False,
    confidence: float = 0.965,
    name: str | None = None,
    out: Folder = None,
    runs: Folder = None,
    **file_options: Any,
) -> Result:
    """Bound a model's error, or any other claim, from its answers on rows that it has not seen.

    Give it one of these:

    - a fitted model with `predict`, the rows `X`, and their true values `y`;
    - a table (a path or a DataFrame), its `target`, and a `prediction`, a `score` or a `bundle`;
    - the arrays `y_true`, and `y_pred` or `y_score`. `X` may hold more columns, for `by` and `group`.

    The other arguments are the command's options, and `file_options` those that say how a file is read. A
    claim may also be a function of the true and the predicted values, which returns each row's loss within
    `range`. Another model or threshold on the same rows pays for the choice, by the ledger in `runs` or else
    in this process.

    >>> result = audit(y_true=[0, 1] * 100, y_pred=[0, 1] * 95 + [1, 0] * 5, independent=True)
    >>> print(result.proved[0].sentence)
    It gets 'target' wrong on at most 8.69% of new rows.
    """
    wanted = [claims] if isinstance(claims, str) or callable(claims) else claims
    losses = {getattr(each, "__name__", "loss").strip("<>"): each for each in wanted if callable(each)}
    if len(losses) < sum(map(callable, wanted)):
        raise InputError("two of the loss functions have one name. Define each with `def`, under its own.")
    texts = [*(each for each in wanted if not callable(each)), *(f"loss:{each}" for each in losses)]
    asked = ClaimOptions(
        texts, require, by, group, time, confidence, independent, checks, gap, costs, cap, range
    )
    model, source = data if hasattr(data, "predict") else model, None
    if model is not None:
        (data, target), source = _labelled(X, y), _source_of(model, X)
    elif y_true is not None:
        data, target = _labelled(X, y_true)
        data, prediction, score, positive = _with_answers(data, target, y_pred, y_score, positive)
    elif data is None:
        raise InputError("give a model with X and y, a table, or y_true.")
    chosen = AuditOptions(prediction, score, positive, path_of(bundle), name, losses)
    sources = Sources(target=target, options=FileOptions.of(file_options))
    return audit_table(sources, data, chosen, asked, Outputs(path_of(out), path_of(runs)), source)


def _labelled(X: Any, y: ArrayLike | None) -> tuple[pd.DataFrame, str]:
    """Return the rows with their true values as a column, and that column's name."""
    values, name = pd.Series(np.asarray(y).ravel()), str(getattr(y, "name", None) or "target")
    table = pd.DataFrame(index=values.index) if X is None else _frame(X)
    if len(values) != len(table) or values.isna().any():
        raise InputError(f"y must have one true value for each of the {len(table):,} rows, and no gap.")
    while name in table and not np.array_equal(table[name], values):
        name += " (true)"
    return table.assign(**{name: values}), name


def _frame(X: Any) -> pd.DataFrame:
    """Return any rows as a table, so that copies, groups and an order in time can be seen."""
    if is_frame(X):
        return as_frame(X).rename(columns=str).reset_index(drop=True)
    if hasattr(X, "toarray"):
        mixed = np.random.default_rng(0).normal(size=(X.shape[1], 3))
        X = X.toarray() if X.shape[0] * X.shape[1] <= _MOST_CELLS else X @ mixed
    rows = np.asarray(X)
    return pd.DataFrame(rows.reshape(len(rows), -1)).add_prefix("x")


def _source_of(model: Any, X: Any) -> Source:
    """One of our own models knows what it learnt from and what it claimed."""
    bundle: Any = getattr(getattr(model, "result_", model), "bundle", None)
    if getattr(bundle, "kind", None) not in ("classification", "fixed", "tuned", "regression"):
        return Fitted(model, X)
    from boundlab.models.auditing.bundled import source_of

    return source_of(bundle, "in memory", X)


def _with_answers(
    table: pd.DataFrame, target: str, y_pred: ArrayLike | None, y_score: ArrayLike | None, positive: Any
) -> tuple[pd.DataFrame, str | None, str | None, Any]:
    """Return the table with the answers, and the `prediction`, `score` and `positive` that name them."""
    if (y_pred is None) == (y_score is None):
        raise InputError("give y_pred or y_score with y_true, and not both.")
    name, given = ("y_pred", np.asarray(y_pred)) if y_score is None else ("y_score", np.asarray(y_score))
    if given.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"{name} has shape {given.shape}, and must have one value for each of the {len(table):,} rows. "
            "Of scores for two labels, give the column of the one in --positive."
        )
    table = table.assign(**{name: given.ravel()})
    if y_score is None:
        return table, name, None, positive
    if positive is None and {*table[target].unique()} == {0, 1}:
        positive = table[target].max()
    return table, None, name, positive
