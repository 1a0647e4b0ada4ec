"""Refusing a table that cannot give a bundle, before torch is imported."""

from boundlab.bounds.coverage import least_rows
from boundlab.models.claims.evidence import Population
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.tabular.design import Design
from study.bundles.base import labels_of
from study.data.dataset import Dataset
from study.errors import InputError
from study.families.gp import checks as gp
from study.families.pnn import checks as pnn
from study.fit.options import CertifyOptions, FitOptions, RegressOptions

_LEAST_SECONDS = 0.5


def rows_aside(dataset: Dataset, options: FitOptions) -> int:
    """Count the test rows. A table's own test set comes first."""
    return dataset.description.test_rows or round(options.test_fraction * dataset.description.rows)


def calibration_rows(dataset: Dataset, options: RegressOptions) -> int:
    """Count the rows that a promised coverage takes: a fifth of them, but no more than it can use."""
    if options.coverage is None:
        return 0
    available, least = (
        dataset.description.rows - rows_aside(dataset, options),
        least_rows(options.coverage, 1 - options.confidence),
    )
    if available < least + 10:
        raise InputError(
            f"--coverage {options.coverage:g} needs {least:,} rows of its own and 10 to learn from, and "
            f"there are {available:,}. Bring more rows, or lower --coverage or --confidence."
        )
    return max(least, min(available // 5, max(2000, 10 * least)))


def check_classes(dataset: Dataset, options: CertifyOptions, asked: ClaimOptions) -> None:
    """Refuse a table that cannot be certified."""
    _learning_rows(dataset, options, 20, "a certificate")
    pnn.check_data(dataset)
    truth, labels = labels_of(dataset)
    asked.wanted(labels)
    Design.of(dataset.inputs, Population.of(dataset.inputs, truth, asked).groups, asked.group, asked.time)


def check_quantity(dataset: Dataset, options: RegressOptions) -> None:
    """Refuse a table that a GP cannot be fitted to."""
    gp.check_data(dataset)
    calibration_rows(dataset, options)
    if 60 * options.minutes < _LEAST_SECONDS:
        raise InputError(f"--minutes {options.minutes:g} is too short to fit anything. Give at least 0.2.")
    name, train = dataset.description.name, _learning_rows(dataset, options, 10, "a fit")
    if dataset.description.classes < 2:
        raise InputError(
            f"the target {dataset.target.name!r} of {name} has only one value. Name another with --target."
        )
    if options.method == "exact" and train > gp.MOST_EXACT_ROWS:
        raise InputError(
            f"--method exact takes at most {gp.MOST_EXACT_ROWS:,} rows, and {name} would give it {train:,}. "
            "Use --method neighbour."
        )


def _learning_rows(dataset: Dataset, options: FitOptions, least: int, purpose: str) -> int:
    data, test = dataset.description, rows_aside(dataset, options)
    if data.rows - test < least:
        raise InputError(
            f"{data.name} has too few rows: {data.rows - test} to learn from, where {purpose} needs {least}. "
            f"Bring more rows{', or lower --test-fraction' if test else ''}."
        )
    return data.rows - test
