"""Write a study's tables and figures: boundlab report e1"""

import sys
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from study.cli.command import Parser, run_command


def _parser() -> Parser:
    parser = Parser(
        "report", "Write a study's tables (Markdown, CSV, LaTeX) and figures (PDF, PNG) to OUT/reports."
    )
    add = parser.add_argument
    add("study", metavar="STUDY", help="a study's name, or the path of its YAML file; with --html, a bundle")
    add("--html", metavar="FILE", type=Path, help="writes a bundle's result as one page, in plain words")
    add("--out", metavar="DIR", type=Path, default=Path("runs"), help="the study's --out; default: runs")
    add(
        "--scale",
        choices=["smoke", "laptop", "paper"],
        help="default: the largest that has run, or all for --csv",
    )
    listing: dict[str, Any] = {"type": lambda text: [name.strip() for name in text.split(",")], "default": []}
    add("--rows", metavar="SETTING,...", help="prints a table of means and spreads over seeds", **listing)
    add("--columns", metavar="SETTING,...", help="the settings across that table", **listing)
    add("--show", metavar="COLUMN,...", help="the results in it; default: the main ones", **listing)
    form = parser.add_mutually_exclusive_group().add_argument
    form("--csv", action="store_true", help="prints that table as CSV, or without --rows one row per run")
    form("--latex", action="store_true", help="prints that table as LaTeX")
    return parser


def _write_page(folder: Path, path: Path) -> int:
    from boundlab.models.bundle import Bundle
    from boundlab.models.monitoring import log
    from boundlab.models.results import Result
    from boundlab.models.results.page import result_page
    from study.bundles.base import decoding, using

    try:
        with using(folder), decoding():
            if (folder / log.NAME).is_file():
                kept = log.Log.read(folder)
                page = result_page(Result.logged("monitor", kept.summary, kept.data))
            else:
                page = result_page(Result.of(Bundle.read_unchanged(folder)))
        if path.exists() and not (path.is_file() and path.read_bytes().startswith(page[:50].encode())):
            raise InputError(f"{path} exists, and is no report. Choose another --html.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another --html.") from None
    print(f"Written to {path}")
    return 0


def _main() -> int:
    arguments = _parser().parse_args()
    if arguments.html:
        return _write_page(path_of(arguments.study), arguments.html)
    if not arguments.rows and (arguments.columns or arguments.show or arguments.latex):
        raise InputError("--columns, --show and --latex are for a table over seeds. Add --rows SETTING.")
    from study.config.study_file import read_study_file

    name, out, scale = arguments.study, arguments.out, arguments.scale
    if name.lower().endswith((".yaml", ".yml")) or "/" in name:
        name = read_study_file(name)[0].name

    from study.reports.render.text import to_csv, to_markdown
    from study.results import load_results

    results = load_results(name, out)
    if scale and scale not in results.scales:
        raise InputError(f"{name} has not run at {scale} scale. Choose from: {', '.join(results.scales)}.")
    if arguments.csv and not arguments.rows:
        sys.stdout.write(to_csv(results.runs[results.runs["scale"] == scale] if scale else results.runs))
        return 0

    scale = scale or next((s for s in results.scales if len(results.finished(s))), results.scales[0])
    if arguments.rows:
        from study.reports import seeds
        from study.reports.render.latex import to_latex

        if (runs := results.finished(scale)).empty:
            raise InputError(f"no run of {name} has finished. `boundlab report --csv` says why.")
        table = seeds.table(
            results, runs, arguments.rows, arguments.columns, arguments.show, numbers=arguments.csv
        )
        printed = to_latex if arguments.latex else to_markdown
        sys.stdout.write(to_csv(table.cells) if arguments.csv else printed(table))
        return 0

    from study.reports.render.folder import write_report

    folder = out / "reports" / name / scale
    print(write_report(results, scale, folder))
    print(f"Written to {folder}")
    return 0


if __name__ == "__main__":
    run_command(_main)
