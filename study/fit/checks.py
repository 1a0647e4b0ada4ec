"""Refusing a table that cannot give a bundle, before torch is imported."""

from boundlab.models.claims.options import ClaimOptions
from study.bundles.base import labels_of
from study.data.dataset import Dataset
from study.errors import InputError
from study.families.pnn import checks as pnn
from study.fit.options import CertifyOptions, FitOptions


def rows_aside(dataset: Dataset, options: FitOptions | CertifyOptions) -> int:
    """Count the test rows. A table's own test set comes first."""
    return dataset.description.test_rows or round(options.test_fraction * dataset.description.rows)


def check_classes(dataset: Dataset, options: CertifyOptions, asked: ClaimOptions) -> None:
    """Refuse a table that cannot be certified."""
    learning_rows(dataset, options, 20, "a certificate")
    pnn.check_data(dataset)
    asked.wanted(labels_of(dataset)[1])


def learning_rows(dataset: Dataset, options: FitOptions | CertifyOptions, least: int, purpose: str) -> int:
    """Count the rows outside the test set, and refuse too few."""
    data, test = dataset.description, rows_aside(dataset, options)
    if data.rows - test < least:
        raise InputError(
            f"{data.name} has too few rows: {data.rows - test} to learn from, where {purpose} needs {least}. "
            f"Bring more rows{', or lower --test-fraction' if test else ''}."
        )
    return data.rows - test
