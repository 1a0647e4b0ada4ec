"""What the commands found: their results, and what each was chosen from."""

import pandas as pd

from boundlab.models.results import Result
from study.reports import names
from study.results import Results
from study.tracking.records import Logged, result_of


def told(results: Results, runs: pd.DataFrame) -> dict[str, Result]:
    """Return the commands' results among some runs, by id, the latest first. A study has none."""
    logged = [results.logged[key] for key in runs["run_id"]] if results.is_of_commands else []
    logged.sort(key=lambda run: run.started, reverse=True)
    return {run.id: Result.logged(**found) for run in logged if (found := result_of(run))}


def tried(results: Results, run: Logged, result: Result) -> pd.DataFrame:
    """List the candidates or the trials among which a command chose."""
    if result.tried:
        return pd.DataFrame(result.tried)
    search = run.tags["key"].partition("-")[0]
    trials = [t for t in results.logged.values() if t.tags["key"].startswith(search) and t is not run]
    rows = []
    for trial in sorted(trials, key=lambda trial: trial.metrics.get("validation_loss", float("inf"))):
        recipe = {name: value for name, value in trial.settings.items() if name not in ("dataset", "seed")}
        error = names.measure_text("validation_error", trial.metrics.get("validation_error"))
        rows.append(
            {
                "Model": recipe["kind"],
                "Validation error": error or "failed",
                "In the vote": "yes" if result.uses(recipe) else "",
                "Settings": ", ".join(
                    f"{name} {names.brief(value)}" for name, value in recipe.items() if name != "kind"
                ),
            }
        )
    return pd.DataFrame(rows)
