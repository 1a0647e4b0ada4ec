"""A model's answers, from a column of its predictions or scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boundlab.models.claims.auditing import predicted_codes
from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.options import Requirement, find_label
from boundlab.models.errors import InputError, find_column, listed
from boundlab.models.tabular.columns import is_numeric, numbers
from study.data.dataset import Dataset


def answers_in(
    dataset: Dataset, labels: Sequence[Any], source: Mapping[str, Any], requirement: Requirement | None
) -> tuple[Answers, list[str]]:
    """Read the `prediction` column of a source, or its `score` for the label `positive`.

    Return warnings too.
    """
    kind = "prediction" if source.get("prediction") else "score"
    column = dataset.inputs[find_column("the inputs", list(dataset.inputs), source[kind], f"--{kind}")]
    if kind == "prediction":
        if requirement:
            raise InputError("--require picks a threshold, so it needs scores. Give --score and --positive.")
        usual, warnings = predicted_codes(column, labels)
        return Answers(usual), warnings
    positive = find_label(source["positive"], labels)
    if len(labels) != 2:
        raise InputError(
            f"--score needs a target with two labels, and {dataset.target.name!r} has "
            f"{listed(list(map(str, labels)))}. Add a column that says whether a row has the one that "
            "matters, or use --prediction."
        )
    score = numbers(column.to_frame())[:, 0] if is_numeric(column) else np.full(len(column), np.nan)
    if (gaps := np.isnan(score)).any():
        raise InputError(
            f"--score {column.name} has no number in {gaps.sum():,} rows, the first of them data row "
            f"{gaps.argmax() + 1}. Fill in the score that the model acts on there: leaving those rows out "
            "would flatter it."
        )
    if not (chances := score.min() >= 0 and score.max() <= 1) and (
        not requirement or requirement.claim.label != positive
    ):
        raise InputError(
            f"--score {column.name} runs from {score.min():g} to {score.max():g}, so it holds no "
            "probabilities, and has no threshold of its own. Use --prediction, or --require the recall or "
            f"precision of {labels[positive]!r}."
        )
    scores = np.column_stack([1 - score if chances else -score, score])[:, :: 1 if positive else -1]
    return Answers.of(scores, requirement, np.where(score >= 0.5, positive, 1 - positive)), []
