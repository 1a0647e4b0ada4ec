"""Building a study's report and writing it to a folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from boundlab.models.errors import InputError, unknown
from boundlab.models.files import write_whole
from study.reports import Table, best, gp, paper, pnn, seeds
from study.reports.picture import Picture
from study.reports.render.latex import to_latex
from study.reports.render.picture import render
from study.reports.render.text import markdown_text, to_csv, to_markdown
from study.reports.result import told
from study.results import Results, family_of
from study.storage.output_dir import writing_to

_REPORTS: dict[str, Callable[[Results, pd.DataFrame], Sequence[Table | Picture]]] = {
    "best": best.build,
    "pnn": pnn.build,
    "objectives": pnn.objectives,
    "gp": gp.build,
    "gp_bounds": gp.bounds,
    "gp_steps": gp.steps,
    **{f"paper.{name}": partial(paper.build, layout) for name, layout in paper.LAYOUTS.items()},
}


def build_parts(results: Results, scale: str) -> list[Table | Picture]:
    """Return the tables and figures. A study that names no report gets its family's."""
    name = results.report or family_of(results.family).report
    if name not in _REPORTS:
        raise InputError(
            f"in the study {results.name}: {unknown('report', name, _REPORTS)} Correct or remove `report` in "
            "its study file, and run the study again."
        )
    runs = results.finished(scale)
    parts = [*_REPORTS[name](results, runs)] if len(runs) else []
    if parts and name in ("best", "pnn"):  # the others lay out their seeds themselves
        parts[:0] = seeds.best_points(results, runs)
    return [part for part in parts if isinstance(part, Table) or part.panels]


def write_report(results: Results, scale: str, folder: Path) -> str:
    """Write every part in every format, with report.md to tie them together. Return that page."""
    files = {"runs.csv": to_csv(results.runs[results.runs["scale"] == scale]).encode()}
    size = f"Run{at}. " if (at := results.at(scale)) else ""
    page = [f"# {markdown_text(results.title)}\n", markdown_text(size + results.notes.get(scale, "")) + "\n"]
    if gaps := results.gaps(scale):
        page.append("**Incomplete.** " + markdown_text(" ".join(gaps)) + "\n")
    page += [f"**Warning.** {markdown_text(text)}\n" for text in results.warnings(results.finished(scale))]
    for run, result in told(results, results.finished(scale)).items():
        said = [*result.alarms, result.promise, *result.sentences, *result.conditions]
        page.append(f"**Run {run[:8]}.** {markdown_text(' '.join(said))}\n")
    for part in build_parts(results, scale):
        if isinstance(part, Table):
            page.append(to_markdown(part))
            texts = {"md": to_markdown(part), "csv": to_csv(part.cells), "tex": to_latex(part)}
            files |= {f"{part.name}.{kind}": text.encode() for kind, text in texts.items()}
        else:
            page.append(f"![]({part.name}.png)\n\n{markdown_text(part.caption)}\n")
            files |= {f"{part.name}.{kind}": render(part, kind) for kind in ("pdf", "png")}
    files["report.md"] = "\n".join(page).encode()
    with writing_to(folder):
        for name, content in files.items():
            write_whole(folder / name, content)
    return "\n".join(page)
