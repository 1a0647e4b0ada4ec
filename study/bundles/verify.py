"""Checking a bundle of any kind."""

from pathlib import Path

from models.bundle import Bundle, BundleError, NotABundleError
from study.bundles.base import Findings, decoding
from study.bundles.registry import kind_module
from study.data.dataset import Dataset, LayoutError
from study.data.sources import Sources
from study.errors import InputError


def verify(folder: Path, source: str | None = None, data_dir: Path | None = None) -> Findings:
    """Check what can be checked, with the table in `source` if there is one."""
    findings = Findings()
    try:
        bundle = Bundle.read(folder)
        changes = (f"{name} has changed since it was written" for name in bundle.changed)
        findings.check(f"all {len(bundle.files)} files are as they were written", *changes)
        with decoding():
            dataset = _same_table(bundle, source, data_dir, findings) if source else None
            kind_module(bundle.kind).verify(bundle, dataset, findings)
            findings.warnings = list(
                dict.fromkeys([*findings.warnings, *(dataset.warnings if dataset else ())])
            )
    except NotABundleError as error:
        raise InputError(error) from None
    except BundleError as error:
        findings.failed.append(str(error))
    return findings


def _same_table(bundle: Bundle, source: str, data_dir: Path | None, findings: Findings) -> Dataset | None:
    """Return the table if it is the bundle's own."""
    data = bundle["data.json"]
    shape = data["image_shape"] and tuple(data["image_shape"])
    try:
        dataset = Sources(data_dir, data["target"], image_shape=shape, classes="labels" in data).load_again(
            source, data["fingerprint"]
        )
    except LayoutError:
        findings.failed.append(f"{source} is other data: it lacks the columns of the bundle's table")
        return None
    found = dataset.description
    objection = found.fingerprint != data["fingerprint"] and (
        f"{source} is other data: its fingerprint differs. It has {found.rows:,} rows and {found.columns:,} "
        f"inputs, and the bundle's table had {data['rows']:,} and {data['columns']:,}"
    )
    return (
        dataset if findings.check(f"{source} has the fingerprint of the bundle's table", objection) else None
    )
