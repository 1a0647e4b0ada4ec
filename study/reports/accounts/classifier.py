"""A classifier's bounds in plain words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from boundlab.bounds.promise import percent, promise, separately
from boundlab.models.claims import wording
from study.reports.accounts.account import Account, Bar, Line

_MOST_CLASSES = 20  # in the text; certificate.json has them all
_MEMBERS = {
    "boosting": "set{} of boosted trees",
    "convolutional": "convolutional network{}",
    "dense": "dense network{}",
    "forest": "forest{}",
    "linear": "linear model{}",
    "own": "fit{} of your model",
}
_PRETRAINED = "Any pretrained weights must never have seen this table."
Summary = Mapping[str, Any]


def stochastic(summary: Summary) -> Account:
    """Say what is promised, about which predictor, on what assumption, and how it compares."""
    title, warnings = (
        f"A classifier for {summary.get('target', summary['dataset'])}",
        summary.get("warnings", []),
    )
    if (bound := summary["certificate"]) is None:
        return Account(title, "This is a plain network, which has no certificate.", warnings=warnings)
    model = f"a vote ({_members(summary)})" if "members" in summary else "a network"
    assumptions = [
        f"That is about the stochastic classifier that boundlab predict --fresh-draws runs: {model} whose "
        "weights are drawn afresh for each row. Seeded answers can be repeated, and it covers those only on "
        "average over seeds. It assumes that the table's rows and the new ones are drawn independently from "
        "one distribution.",
        *[_PRETRAINED] * ("your model" in model),
    ]
    before = "the vote before it learnt from all rows" if "members" in summary else "the prior's mean"
    bounds = [
        ("Certificate", percent(bound), ""),
        ("Hold-out bound", percent(summary["holdout_bound"]), f"for {before}"),
    ]
    return Account(
        title,
        promise(bound, summary["confidence"], summary.get("target")),
        assumptions=assumptions,
        warnings=warnings,
        figures=[*bounds, *_figures(summary, "certification")],
        footnote=separately(summary["confidence"]),
        bars=[
            Bar(
                "Error",
                summary["empirical_error"],
                bound,
                True,
                percent(bound),
                f"{summary['n_cert']:,} rows",
            )
        ],
    )


def claims(summary: Summary) -> Account:
    """Say each claim about a fixed or an audited model."""
    fixed, required = summary["predictor"] == "fixed", summary["requirement"]
    chosen = (
        [f"It is a vote of {_members(summary)}, chosen among {summary['trials']} trials."] if fixed else []
    )
    return Account(
        f"{'A classifier' if fixed else 'An audit of a model'} for {summary['target']}",
        wording.opening(summary),
        [wording.sentence(claim, summary) for claim in summary["claims"]],
        list(filter(None, [wording.requirement_text(summary), wording.comparison(summary)])),
        [*wording.assumptions(summary), *chosen, *[_PRETRAINED] * ("your model" in "".join(chosen))],
        summary["warnings"],
        _figures(summary, "held-out" if fixed else "audited"),
        bars=[_bar(claim) for claim in summary["claims"]],
        failed=bool(summary.get("contradicted") or (required and not required["met"])),
    )


def _bar(claim: Summary) -> Bar:
    kind, _, label = claim["claim"].partition(":")
    name = (
        kind.title()
        + f" of {label}" * bool(label)
        + f", {claim['by']} = {claim['value']}" * bool(claim["by"])
    )
    count = f"{claim['events']:,} of {claim['rows']:,} rows"
    return Bar(name, claim["estimate"], claim["bound"], kind == "error", wording.bound_text(claim), count)


def _members(summary: Summary) -> str:
    kinds = Counter(member["kind"] for member in summary["members"])
    return ", ".join(f"{count} {_MEMBERS[kind].format('s' * (count > 1))}" for kind, count in kinds.items())


def _figures(summary: Summary, rows: str) -> list[Line]:
    among = f"on the {summary['n_cert']:,} {rows} rows" + ", where it answers" * (
        summary.get("answered", 1) < 1
    )
    lines = [
        ("Majority-class error", summary["majority_error"], "of always answering the most common class"),
        ("Error", summary["empirical_error"], f"{among}; by class, with no guarantee:"),
    ]
    classes = sorted((c for c in summary["class_errors"] if c["rows"]), key=lambda c: -c["error"])
    missed = ", counting no answer as wrong" * (summary.get("answered", 1) < 1)
    lines += [
        (f"  {c['label']!r}", c["error"], f"of {c['rows']:,} rows{missed}") for c in classes[:_MOST_CLASSES]
    ]
    if summary.get("n_test"):
        lines.append(("Test error", summary["test_error"], f"on the {summary['n_test']:,} rows kept aside"))
    more = len(summary["class_errors"]) - len(classes[:_MOST_CLASSES])
    return [(name, f"{value:.2%}", remark) for name, value, remark in lines] + [
        ("", "", f"certificate.json has {more:,} more classes.")
    ] * bool(more)
