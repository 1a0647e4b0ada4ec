"""Checking a bundle of any kind."""

import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from boundlab.models.bundle import Bundle, BundleError
from boundlab.models.errors import InputError, LayoutError
from boundlab.models.results import Result
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.verifying.findings import Findings
from study.bundles.base import decoding
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.data.sources import Sources


def verify(
    folder: Path, source: str | None = None, data_dir: Path | None = None, options: FileOptions | None = None
) -> Findings:
    """Check what can be checked, with the table in `source` if there is one."""
    findings = Findings()
    try:
        bundle = Bundle.read(folder)
        changes = (f"{name} has changed since it was written" for name in bundle.changed)
        findings.check(f"all {len(bundle.files)} files are as they were written", *changes)
        with decoding():
            dataset = (
                _same_table(bundle, source, data_dir, options or FileOptions(), findings) if source else None
            )
            pkgutil.resolve_name(Result.of(bundle).verifier)(bundle, dataset, findings)
            _check_encoders(bundle, findings)
            findings.warnings = list(
                dict.fromkeys([*findings.warnings, *(dataset.warnings if dataset else ())])
            )
    except BundleError as error:
        findings.failed.append(str(error))
    return findings


def _check_encoders(bundle: Bundle, findings: Findings) -> None:
    stored = bundle.files.get("preprocessing.json")
    for each in Preprocessing.from_json(stored).about_encoders().get("encoders", []) if stored else []:
        is_named = each in bundle.summary.get("encoders", [])
        findings.check(f"it names its encoder, {each['name']}", is_named or "the summary hides its encoder")
        findings.unchecked.append(f"that {each['name']} never saw these rows")


def _same_table(
    bundle: Bundle, source: str, data_dir: Path | None, options: FileOptions, findings: Findings
) -> Dataset | None:
    """Return the table if it is the bundle's own."""
    data = bundle["data.json"]
    shape = data["image_shape"] and tuple(data["image_shape"])
    then = FileOptions.of(data.get("options", {}))
    sources = Sources(data_dir, data["target"], {}, shape, "labels" in data, options.over(then))
    load: dict[str, Any] = {
        "needs": () if "source" in bundle.summary else None,
        "labelled": data["target"] is not None,
    }
    try:
        try:
            dataset = sources.load_again(source, data["fingerprint"], **load)
        except InputError:  # it may have been saved again, in a form to which only the columns' options apply
            columns = FileOptions(drop=then.drop, types=then.types)
            dataset = replace(sources, options=options.over(columns)).load_again(
                source, data["fingerprint"], **load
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
