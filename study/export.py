"""Make a bundle of a study's run: boundlab export RUN_ID --out BUNDLE"""

from pathlib import Path

from boundlab.models.errors import InputError
from study.cli import options
from study.cli.command import Parser, reserve_out, run_command


def _main() -> int:
    parser = Parser("export", "Make a bundle of a study's finished run, to predict with and to verify.")
    add = parser.add_argument
    add("run_id", metavar="RUN_ID", help="as grid, report --csv and the dashboard show it, or best")
    add("--study", metavar="NAME", help="with best: the study whose best run to export")
    add("--out", metavar="BUNDLE", type=Path, required=True, help="the folder to create")
    add("--runs", metavar="DIR", type=Path, default=Path("runs"), help="the study's --out; default: runs")
    add("--data", metavar="NAME_OR_FILE", help="the run's table, if it has moved")
    add("--target", metavar="COLUMN", help="default: the run's")
    add("--independent", action="store_true", help="vouches for rows that look copied, grouped or ordered")
    options.add_data_dir(parser)
    options.add_file_options(parser)
    arguments = parser.parse_args()
    reserve_out(arguments.out)

    from study.fit.export import best_run, export

    if (study := arguments.study) or arguments.run_id == "best":
        if not study or arguments.run_id != "best":
            raise InputError("`best` and --study go together: boundlab export best --study NAME --out BUNDLE")
        arguments.run_id = best_run(study, arguments.runs, arguments.data)
        print(f"The best run is {arguments.run_id}.")
    table = arguments.data, arguments.target, arguments.data_dir, options.file_options(arguments)
    export(arguments.run_id, arguments.out, arguments.runs, *table, independent=arguments.independent)
    print(f"Wrote {arguments.out}.")
    return 0


if __name__ == "__main__":
    run_command(_main)
