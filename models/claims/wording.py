"""Claims in plain sentences. Commands, reports and pages all take them from here."""

from collections.abc import Mapping
from typing import Any

from boundlab.bounds.certificate import round_down
from boundlab.bounds.promise import confidence_text, percent

Summary = Mapping[str, Any]


def bound_text(claim: Summary) -> str:
    """Print a claim's bound, rounded to the safe side."""
    return percent(claim["bound"]) if claim["claim"] == "error" else f"{round_down(claim['bound']):.2%}"


def slice_text(claim: Summary) -> str:
    """Name the rows that a claim is about."""
    return "all rows" if claim["by"] is None else f"{claim['by']} is {claim['value']!r}"


def sentence(claim: Summary, summary: Summary) -> str:
    """Say one claim."""
    kind, _, label = claim["claim"].partition(":")
    rows = "the rows that it answers" if summary["answered"] < 1 or _abstains(summary) else "new rows"
    rows += " from that period" * bool(summary["asked"]["time"]) + " of new groups" * bool(
        summary["asked"]["group"]
    )
    text = {
        "error": f"it gets {summary['target']!r} wrong on at most {bound_text(claim)} of {rows}",
        "recall": f"it finds at least {bound_text(claim)} of the {label!r} rows",
        "precision": f"at least {bound_text(claim)} of the rows that it calls {label!r} really are",
    }[kind]
    text = text[0].upper() + text[1:] if claim["by"] is None else f"Where {slice_text(claim)}, {text}"
    return text + ("." if claim["rows"] else ": no rows were there to show more.")


def opening(summary: Summary) -> str:
    """Return the words that stand before the claims."""
    holds = "all of this holds" if len(summary["claims"]) > 1 else "this holds"
    lead = (
        f"In a back-test from {' to '.join(summary['period'])}, with" if summary["asked"]["time"] else "With"
    )
    return f"{lead} probability at least {confidence_text(summary['confidence'])}, {holds} for the model:"


def statement(summary: Summary) -> str:
    """Return the promise, with a line for each claim."""
    return "\n".join([opening(summary), *(f"  {sentence(claim, summary)}" for claim in summary["claims"])])


def requirement_text(summary: Summary) -> str | None:
    """Say what became of the requirement, and what the model now does."""
    if not (required := summary["requirement"]):
        return None
    threshold, label = summary["threshold"], summary["claims"][0]["claim"].partition(":")[2]
    # A user applies an audit's threshold themselves, and so needs every digit.
    level = format(threshold or 0, "" if summary["predictor"] == "audit" else ".4g")
    if threshold is None:
        rule = "The model keeps its usual answers."
    elif threshold < -1e300:
        rule = f"The model answers {label!r} for every row." if label else "The model answers every row."
    elif label:
        rule = f"The model answers {label!r} where its score for that is at least {level}."
    else:
        rule = (
            f"The model answers where its likeliest label has a probability of at least {level}, as in "
            f"{summary['answered']:.1%} of these rows, and abstains on the rest."
        )
    if required["met"]:
        return f"The requirement {required['text']} is met. {rule}"
    advice = (
        f"It would take about {required['more_rows']:,} more held-out rows like these."
        if required["more_rows"]
        else (
            "Nothing in these rows suggests that more of them would help: ask for less, or improve the model."
        )
    )
    return (
        f"The requirement {required['text']} cannot be shown. The nearest that can is "
        f"{bound_text(summary['claims'][0])}. {advice} {rule}"
    )


def assumptions(summary: Summary) -> list[str]:
    """Say what the claims rest on."""
    asked, found = summary["asked"], []
    if summary["predictor"] == "audit":
        found.append(
            f"The claims assume that the model has not seen these {summary['n_cert']:,} rows: that nothing "
            "learnt from them, and that they chose neither the model nor the claims."
        )
    else:
        found.append(
            "The model is fixed: the same row always gets the same answer. It was scored on "
            f"{summary['n_cert']:,} rows that it did not learn from."
        )
    if asked["group"]:
        found.append(
            f"The rows come in groups by {asked['group']!r}, of which {summary['n_groups']:,} were scored. "
            "Each claim is about a random row of a new group, and groups weigh equally, however many rows "
            "they have. It assumes that groups are drawn independently from one population."
        )
    elif asked["time"]:
        found.append(
            f"This is a back-test: the model learnt from the earlier rows, and was scored on those with "
            f"{asked['time']!r} from {summary['period'][0]} to {summary['period'][1]}. The bounds treat "
            "those as independent draws from that period. They promise nothing about the future, which may "
            "differ."
        )
    else:
        found.append("These rows and new ones must be drawn independently from one distribution.")
    return found


def comparison(summary: Summary) -> str | None:
    """Say whether the rows contradict the claims of the bundle that was audited."""
    if not (earlier := summary.get("bundle_claims")):
        return None
    broken = [
        f"{claim['claim']} for {slice_text(claim)} is {claim['estimate']:.2%} here, against the bound of "
        f"{bound_text(claim)}"
        for claim in earlier
        if claim["contradicted"]
    ]
    chance = (
        f"This check has its own {confidence_text(summary['confidence'])} chance of raising no false alarm."
    )
    if broken:
        return f"These rows contradict the bundle's claims: {'; '.join(broken)}. {chance}"
    return (
        f"These rows are in line with all {len(earlier)} of the bundle's claims that they bear on. {chance}"
    )


def _abstains(summary: Summary) -> bool:
    return (
        bool(summary["requirement"])
        and summary["claims"][0]["claim"] == "error"
        and summary["threshold"] > -1e300
    )
