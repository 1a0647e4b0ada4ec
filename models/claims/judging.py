"""From evidence to claims that all hold together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from boundlab.bounds.promise import majority_warning
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import NO_ANSWER, Codes, Evidence, Population
from boundlab.models.claims.options import Claim, ClaimOptions
from boundlab.models.claims.thresholds import Choice, choose

_REQUIRED_SHARE = 0.95  # of delta, for picking a threshold. The rest is for the other claims.


def judge(evidence: Evidence, options: ClaimOptions, labels: Sequence[Any]) -> dict[str, Any]:
    """Return the claims, and the figures that go beside them, as plain JSON."""
    population, requirement = evidence.population, options.requirement(labels)
    wanted = [(claim, *part) for claim in options.wanted(labels) for part in _slices(population)]
    required = options.delta * _REQUIRED_SHARE * bool(requirement)
    each = _share(options.delta - required, len(wanted))
    choice = choose(evidence, requirement, required, each) if requirement else Choice(None, None, 1)
    predicted, others = evidence.answers.at(choice.threshold), np.arange(len(evidence.rows)) != choice.pivot
    claims = []
    for place, (claim, by, value, among) in enumerate(wanted):
        if place == 0 and choice.upper is not None:
            found = Count.of(claim, population, predicted).as_json(required, choice.upper)
            if requirement and choice.upper == requirement.mistakes:
                found["bound"] = requirement.level
        else:
            found = Count.of(claim, population, predicted, among & others).as_json(each / choice.candidates)
        claims.append({"claim": claim.text(labels), "by": by, "value": value, **found})
    overall = next((c for c in claims if c["claim"] == "error" and c["by"] is None), {})
    summary = {
        "certificate": overall.get("bound"),
        "confidence": options.confidence,
        "claims": claims,
        "threshold": choice.threshold,
        "candidates": choice.candidates,
        "requirement": None,
        "asked": asdict(options),
        "subgroups": dict(population.subgroups),
        **_estimates(population, predicted, labels),
    }
    if requirement:
        met = (claims[0]["bound"] - requirement.level) * (-1 if requirement.claim.kind == "error" else 1) >= 0
        more = choice.more and not met and math.ceil((choice.more - 1) * len(evidence.rows))
        summary["requirement"] = {
            "text": options.require,
            "level": requirement.level,
            "met": met,
            "more_rows": more or None,
        }
    useless = majority_warning(summary) if overall and not requirement else []
    return summary | {"warnings": useless + _never_found(summary["class_errors"], requirement is None)}


def contradictions(
    claims: Sequence[Mapping[str, Any]],
    population: Population,
    predicted: Codes,
    labels: Sequence[Any],
    delta: float,
) -> list[dict[str, Any]]:
    """Hold earlier claims against new rows.

    One is contradicted if their bound from the other side passes it.
    """
    slices = {(by, value and value.casefold()): among for by, value, among in _slices(population)}
    found = []
    for earlier in claims:
        if (
            among := slices.get((earlier["by"], earlier["value"] and earlier["value"].casefold()))
        ) is not None:
            count = Count.of(Claim.parse(earlier["claim"], labels), population, predicted, among)
            promised = earlier["bound"] if count.claim.kind == "error" else 1 - earlier["bound"]
            now = count.as_json(delta)
            about = {name: earlier[name] for name in ("claim", "by", "value", "bound")}
            contradicted = count.lower(_share(delta, len(claims))) > promised
            found.append(
                about | {"rows": count.rows, "estimate": now["estimate"], "contradicted": contradicted}
            )
    return found


def _slices(population: Population) -> Iterator[tuple[str | None, str | None, Any]]:
    yield None, None, True
    for name, values in population.subgroups.items():
        for place, value in enumerate(values):
            yield name, value, population.members[name] == place


def _share(delta: float, count: int) -> float:
    return delta if count == 1 else delta / count * (1 - 1e-12)  # so that their rounded sum is not above it


def _estimates(population: Population, predicted: Codes, labels: Sequence[Any]) -> dict[str, Any]:
    truth, error = population.truth, Count.of(Claim("error"), population, predicted)
    majority = np.full(len(truth), np.bincount(truth).argmax())
    sizes, wrong = (np.bincount(truth, weights, len(labels)) for weights in (None, predicted != truth))
    return {
        "n_cert": len(truth),
        "n_groups": None if population.groups is None else len(np.unique(population.groups)),
        "empirical_error": error.rate,
        "answered": float((predicted != NO_ANSWER).mean()),
        "majority_error": Count.of(Claim("error"), population, majority).rate,
        "class_errors": [
            {"label": label, "rows": int(rows), "error": float(mistakes / rows) if rows else None}
            for label, rows, mistakes in zip(labels, sizes, wrong, strict=True)
        ],
    }


def _never_found(classes: Sequence[Mapping[str, Any]], advise: bool) -> list[str]:
    missed = [each["label"] for each in classes if each["rows"] >= 10 and each["error"] > 0.95]
    if not (missed and advise):
        return []
    return [
        f"It finds almost none of the {missed[0]!r} rows. If those matter, try --require "
        f"'recall:{missed[0]}>=0.8'."
    ]
