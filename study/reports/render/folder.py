"""Building a study's report and writing it to a folder."""

import importlib
import io
import pkgutil
from pathlib import Path

from study import reports
from study.errors import InputError
from study.reports import Picture, Table
from study.reports.render.latex import to_latex
from study.reports.render.style import paper_style
from study.reports.render.text import markdown_text, to_csv, to_markdown
from study.results import Results, family_of
from study.storage.output_dir import write_whole, writing_to


def build_parts(results: Results, scale: str) -> list[Table | Picture]:
    """Return the tables and figures. A study that names no report gets its family's."""
    module, _, function = (results.report or family_of(results.family).report).partition(".")
    known = [found.name for found in pkgutil.iter_modules(reports.__path__)]
    build = None
    if module in known:
        build = getattr(importlib.import_module(f"{reports.__name__}.{module}"), function or "build", None)
    if results.report and not callable(build):
        raise InputError(
            f"{results.name} names the unknown report {results.report!r}. Correct or remove `report` in its "
            "study file (docs/reference/study-files.md lists them), and run the study again."
        )
    runs = results.finished(scale)
    with paper_style():
        return build(results, runs) if build and len(runs) else []


def write_report(results: Results, scale: str, folder: Path) -> str:
    """Write every part in every format, with report.md to tie them together. Return that page."""
    files = {"runs.csv": to_csv(results.runs[results.runs["scale"] == scale]).encode()}
    page = [
        f"# {markdown_text(results.title)}\n",
        f"Run at {scale} scale. {markdown_text(results.notes.get(scale, ''))}".strip() + "\n",
    ]
    if gaps := results.gaps(scale):
        page.append("**Incomplete.** " + markdown_text(" ".join(gaps)) + "\n")
    page += [f"**Warning.** {markdown_text(text)}\n" for text in results.warnings(results.finished(scale))]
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


def render(picture: Picture, kind: str) -> bytes:
    """Return a picture as a "png" or a "pdf"."""
    buffer = io.BytesIO()
    with paper_style():
        picture.figure.savefig(buffer, format=kind)
    return buffer.getvalue()
