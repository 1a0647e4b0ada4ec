"""Studies and runs as MLflow holds them."""

import json
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from boundlab.models.files import check_version

FORMAT = 1
PREFIX = "boundlab."
COMMAND_FAMILY = "search"
"""What the log of `certify`, `audit` or `regress` has in place of a family."""
COMMANDS = "command"
"""What readers give such a log in place of a scale."""
STATUSES = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "running": "RUNNING"}
ENDED = {theirs: ours for ours, theirs in STATUSES.items() if ours != "running"}


@dataclass(frozen=True)
class Experiment:
    """A study as MLflow knows it. `facts` is whatever `Tracker.open_study` was given."""

    id: str
    name: str
    facts: dict[str, Any]


@dataclass
class Logged:
    """A run as MLflow knows it. `status` is finished, failed, pruned, or running while half written."""

    id: str
    status: str
    started: int
    settings: dict[str, Any]
    metrics: dict[str, float]
    tags: dict[str, str]


@dataclass(frozen=True)
class TrialRecord:
    """One trial of a command's search, whose name lasts when it is `resumed`."""

    search: str
    number: int
    settings: Mapping[str, Any]
    scores: Mapping[str, float]
    failure: str | None
    device: str
    resumed: bool

    def __str__(self) -> str:
        scores = (
            f"{k.replace('_', ' ')} {v:.4g}" for k, v in self.scores.items() if k.startswith("validation")
        )
        outcome = f"failed: {self.failure}" if self.failure else ", ".join(scores)
        return f"Trial {self.number + 1}, {next(iter(self.settings.values()))}: {outcome}"


def warning_tag(warnings: Iterable[str]) -> str:
    """Return warnings as a line each, within the length that MLflow allows a tag."""
    return "\n".join(textwrap.shorten(warning, 600) for warning in warnings)[:5000]


def experiment_of(identifier: str, name: str, tag: str) -> Experiment:
    facts = json.loads(tag)
    check_version(f"the study {name!r}", facts.pop("format"), FORMAT)
    if "planned" not in facts:  # the log of commands
        facts |= {"report": "", "notes": {}, "planned": {COMMANDS: {}}}
    return Experiment(identifier, name, facts)


def logged_of(run: Any) -> Logged:
    return Logged(
        id=run.info.run_id,
        status=ENDED.get(run.info.status, "running"),
        started=run.info.start_time,
        settings={name: setting_of(name, text) for name, text in run.data.params.items()},
        metrics={name: value for name, value in run.data.metrics.items() if "/" not in name},
        tags={
            key.removeprefix(PREFIX): value for key, value in run.data.tags.items() if key.startswith(PREFIX)
        },
    )


def setting_of(name: str, text: str) -> Any:
    try:
        return text if name == "dataset" else json.loads(text)
    except ValueError:
        return text


def setting_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else json.dumps(value)


def result_tags(result: Mapping[str, Any]) -> dict[str, str]:
    """Store a command's whole result in as many tags as it takes."""
    text = json.dumps(result, separators=(",", ":")).replace(" ", "\\u0020")  # so that no tag ends in a space
    return {
        f"result.{place:03}": text[start : start + 5000]
        for place, start in enumerate(range(0, len(text), 5000))
    }


def result_of(run: Logged) -> dict[str, Any] | None:
    """Undo `result_tags`."""
    text = "".join(value for name, value in sorted(run.tags.items()) if name.startswith("result."))
    return json.loads(text) if text else None
