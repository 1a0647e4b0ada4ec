"""The command that computes one run again."""

import os
import shlex

from boundlab.dashboards.names import value_text
from study.config.study_file import built_in_studies
from study.results import Results, family_of
from study.tracking.provenance import Provenance
from study.tracking.records import Logged


def repeat_command(results: Results, run: Logged) -> tuple[str, str]:
    """Return the command, or "" if it cannot be known, and what to know before running it."""
    start, caveat = run.tags.get("command", ""), ""
    if start and not Provenance.parse(start):
        return start, "This is the command that made it."
    if not start:
        if not family_of(results.family).stages:
            return "", "This run was recorded without its command."
        study = results.name if results.name in built_in_studies() else f"{results.name}.yaml"
        start = str(Provenance(study, run.tags["dataset"]))
        caveat = "This run was recorded without its paths, so give those of your own study file or table. "
    words = ["--scale", run.tags["scale"], "--out", f"repeat-{run.id[:8]}"]
    for name, value in sorted(run.settings.items()):
        if name != "dataset" and value is not None:
            words += ["--set", f"{name}={value_text(value)}"]
    # A shared store would say that the run is finished, and nothing would be computed.
    alone = "env -u MLFLOW_TRACKING_URI " if os.environ.get("MLFLOW_TRACKING_URI") else ""
    caveat += "It computes the run afresh, in a folder of its own."
    if "certificate" in run.metrics:
        caveat += (
            " That folder knows nothing of this study's choices, so only the certificate here pays for them."
        )
    return f"{alone}{start} {shlex.join(words)}", caveat
