"""Reading results. This is all that reports and dashboards see of a study, and it needs no torch or Ray."""

from study.families.registry import family_of
from study.results.library import Library, load_results, load_runs, metric, metrics_of
from study.results.record import Results

__all__ = ["Library", "Results", "family_of", "load_results", "load_runs", "metric", "metrics_of"]
