"""Check a bundle: boundlab verify BUNDLE [FILE]"""

from pathlib import Path

from study.cli import options
from study.cli.command import Parser, run_command


def _main() -> int:
    parser = Parser(
        "verify", "Check a bundle's claims, and say what could not be checked. It exits 1 if one fails."
    )
    parser.add_argument("bundle", metavar="BUNDLE", type=Path)
    parser.add_argument("data", metavar="FILE", nargs="?", help="the file or data set that it was made from")
    options.add_data_dir(parser)
    options.add_file_options(parser)
    arguments = parser.parse_args()

    from study.bundles.verify import verify

    findings = verify(arguments.bundle, arguments.data, arguments.data_dir, options.file_options(arguments))
    groups = {
        "ok": findings.passed,
        "not checked": findings.unchecked,
        "restated": findings.restated,
        "FAILED": findings.failed,
    }
    for heading, clauses in groups.items():
        for clause in clauses:
            print(f"{heading}: {clause}.")
    for warning in findings.warnings:
        print(f"warning: {warning}")
    print(f"{arguments.bundle} {'fails' if findings.failed else 'passes'} verification.")
    return 1 if findings.failed else 0


if __name__ == "__main__":
    run_command(_main)
