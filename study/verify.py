"""Check a bundle: python -m study.verify BUNDLE [FILE]"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from study.cli import options
from study.cli.command import run_command
from study.errors import InputError

if TYPE_CHECKING:
    from models.bundle import Bundle
    from study.bundles import Findings
    from study.data.dataset import Dataset


def verify(folder: Path, source: str | None = None, data_dir: Path | None = None) -> Findings:
    """Check what can be checked, with the table in `source` if there is one."""
    from models.bundle import Bundle, BundleError, NotABundleError
    from study.bundles import Findings, decoding, kind_module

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
    from study.data.dataset import LayoutError
    from study.data.sources import Sources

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


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m study.verify",
        description="Check a bundle's claims, and say what could not be checked. It exits 1 if one fails.",
        allow_abbrev=False,
    )
    parser.add_argument("bundle", metavar="BUNDLE", type=Path)
    parser.add_argument("data", metavar="FILE", nargs="?", help="the file or data set that it was made from")
    options.add_data_dir(parser)
    arguments = parser.parse_args()
    findings = verify(arguments.bundle, arguments.data, arguments.data_dir)
    groups = {"ok": findings.passed, "not checked": findings.unchecked, "FAILED": findings.failed}
    for heading, clauses in groups.items():
        for clause in clauses:
            print(f"{heading}: {clause}.")
    for warning in findings.warnings:
        print(f"warning: {warning}")
    print(f"{arguments.bundle} {'fails' if findings.failed else 'passes'} verification.")
    return 1 if findings.failed else 0


if __name__ == "__main__":
    run_command(_main)
