"""A certificate in plain words."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bounds.certificate import round_up
from bounds.promise import promise, separately

_MOST_CLASSES = 20  # in the text; certificate.json has them all
_MEMBERS = {
    "boosting": "set{} of boosted trees",
    "convolutional": "convolutional network{}",
    "dense": "dense network{}",
    "forest": "forest{}",
    "own": "fit{} of your model",
}


def statement(summary: Mapping[str, Any], bundle: Path, source: str) -> str:
    """Say what is promised, about which predictor, on what assumption, and how it compares."""
    kinds = Counter(member["kind"] for member in summary["members"])
    members = ", ".join(
        f"{count} {_MEMBERS[kind].format('s' * (count > 1))}" for kind, count in kinds.items()
    )
    paragraphs = [
        promise(summary["certificate"], summary["confidence"], summary["target"]),
        f"That is about the stochastic classifier that study.predict --fresh-draws runs: a vote ({members}) "
        "whose weights are drawn afresh for each row. Seeded answers can be repeated, and it covers those "
        "only on average over seeds. It assumes that the table's rows and the new ones are drawn "
        "independently from one distribution"
        + (", and that any pretrained weights never saw this table." if "own" in kinds else "."),
        *(f"Warning: {warning}" for warning in summary["warnings"]),
    ]
    folder = shlex.quote(str(bundle))
    commands = (
        f"Predict:  python -m study.predict {folder} NEW_FILE --fresh-draws\n"
        f"Check:    python -m study.verify {folder} {shlex.quote(source)}"
    )
    lead, *rest = paragraphs
    return "\n\n".join(
        [
            lead,
            *(textwrap.fill(text, 100) for text in rest),
            _figures(summary),
            separately(summary["confidence"]),
            commands,
        ]
    )


def _figures(summary: Mapping[str, Any]) -> str:
    unseen = f"on the {summary['n_cert']:,} certification rows"
    lines = [
        ("Certificate", round_up(summary["certificate"]), ""),
        ("Hold-out bound", round_up(summary["holdout_bound"]), "for the vote before it learnt from all rows"),
        ("Majority-class error", summary["majority_error"], "of always answering the most common class"),
        ("Error", summary["empirical_error"], f"{unseen}; by class, with no guarantee:"),
    ]
    classes = sorted((c for c in summary["class_errors"] if c["rows"]), key=lambda c: -c["error"])
    lines += [(f"  {c['label']!r}", c["error"], f"of {c['rows']:,} rows") for c in classes[:_MOST_CLASSES]]
    if summary["n_test"]:
        lines.append(("Test error", summary["test_error"], f"on the {summary['n_test']:,} rows kept aside"))
    width = max(len(name) for name, _, _ in lines)
    text = "\n".join(f"{name:{width}}  {value:7.2%}  {remark}".rstrip() for name, value, remark in lines)
    left_out = len(summary["class_errors"]) - len(classes[:_MOST_CLASSES])
    return text + f"\ncertificate.json has {left_out:,} more classes." * bool(left_out)
