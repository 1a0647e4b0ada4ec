"""Listing, renaming and deleting studies. No ledger ever loses an entry, so no price of choosing falls."""

from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from study.config.study_file import check_name
from study.results import Library, load_results
from study.storage.ledger import Ledger
from study.storage.output_dir import claim, writing_to
from study.tracking.client import Tracker


def listed(out: Path) -> list[dict[str, Any]]:
    """Describe each study, and count its runs."""
    library, rows = Library(out), []
    for name, study in library.studies().items():
        results = library.results(study)
        counts = results.statuses(results.runs)
        rows.append(
            {"name": name, "title": results.title}
            | {"family": "command" if results.is_of_commands else results.family}
            | {"data": sorted({*results.runs["dataset"]}), "runs": counts.total()}
            | {word: counts[word] for word in ("finished", "pruned", "failed")}
        )
    return rows


def rename(old: str, new: str, out: Path) -> None:
    """Give a study another name, under which it goes on paying for all that either name has tried."""
    check_name(new, "rename")
    studies = load_results(old, out).library.studies()
    if new in studies:
        raise InputError(f"a study named {new!r} is already in {out}. Choose another name.")
    with claim(out), writing_to(out):
        Ledger(out, new).take_over(Ledger(out, old))
        Tracker(out).rename_study(studies[old], new)
        Ledger(out, old).retire()


def delete(name: str, out: Path) -> None:
    """Take a study off the record, and free its name."""
    study = load_results(name, out).library.studies()[name]
    with claim(out), writing_to(out):
        Tracker(out).delete_study(study)
        Ledger(out, name).retire()
