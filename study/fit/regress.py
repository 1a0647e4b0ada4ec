"""`boundlab regress`, from the table that it read to the bundle and the log that it leaves."""

import logging
import time
from typing import Any

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import MOST_EXACT_ROWS
from boundlab.models.gp.settings import RegressOptions, claims_of
from study.bundles.base import describe_data
from study.bundles.folder import save
from study.cluster import usable_cpus
from study.data.dataset import Dataset
from study.families.gp import GP
from study.fit.options import FitOptions
from study.tracking.logger import CommandLog

_log = logging.getLogger(__name__)

_THREADED_FROM = 2500  # rows; below, threads gain little, and rounding should not depend on their number
_LEAST_SECONDS = 0.5


def regress_table(dataset: Dataset, options: RegressOptions, output: FitOptions, started: float) -> Bundle:
    """Fit, and write and return the bundle. `started` is on the monotonic clock."""
    data, train = dataset.description, _checked_rows(dataset, options, output)
    log = CommandLog("regress", output.runs, data, output.seed, output.command)

    import torch

    from boundlab.models.gp.regression import regress

    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()) if train > _THREADED_FROM else 1)
    given = dataset.inputs, dataset.target, options, dataset.reading
    fitted = regress(*given, test_rows=data.test_rows, started=started, announce=_announce)
    bundle = fitted.bundle(describe_data(dataset))
    bundle.summary["warnings"] = [*dataset.warnings, *bundle.summary["warnings"]]
    bundle.summary["seconds"] = time.monotonic() - started
    log.result(bundle)
    if output.out:
        save(bundle, output.out)
    return bundle


def _announce(plan: Any) -> None:
    _log.info(f"Fitting {plan.rows:,} rows by the {plan.method} method, for up to {plan.training:,.0f} s.")


def _checked_rows(dataset: Dataset, options: RegressOptions, output: FitOptions) -> int:
    """Count the rows to learn from. A table that cannot be fitted is refused, before torch is imported."""
    claims_of(options)
    GP().check_data(dataset)
    if 60 * output.minutes < _LEAST_SECONDS:
        raise InputError(f"--minutes {output.minutes:g} is too short to fit anything. Give at least 0.2.")
    name, train = dataset.description.name, output.learning_rows(dataset.description, 10, "a fit")
    if dataset.description.classes < 2:
        raise InputError(
            f"the target {dataset.target.name!r} of {name} has only one value. Name another with --target."
        )
    if options.method == "exact" and train > MOST_EXACT_ROWS:
        raise InputError(
            f"--method exact takes at most {MOST_EXACT_ROWS:,} rows, and {name} would give it {train:,}. "
            "Use --method neighbour."
        )
    return train
