"""The two layouts of a result: text, and HTML that needs nothing else. `advice` rewords flags."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from boundlab.bounds.promise import confidence_text

if TYPE_CHECKING:
    from boundlab.models.results.result import Result


def result_text(result: "Result", advice: Callable[[str], str]) -> str:
    """Return what its command prints."""

    def filled(*paragraphs: str) -> list[str]:
        return [textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs]

    width = max((len(figure.name) for figure in result.figures), default=0)
    parts = [
        *filled(*result.alarms),
        "\n  ".join([result.promise, *result.sentences]),
        *filled(result.proviso, *result.findings, advice(" ".join(result.assumptions))),
        *filled(*(f"Warning: {advice(warning)}" for warning in result.warnings)),
        "\n".join(f"{name:{width}}  {value:>7}  {remark}".rstrip() for name, value, remark in result.figures),
        result.footnote,
    ]
    return "\n\n".join(filter(None, parts))


def result_page(result: "Result", *, whole: bool = True, advice: Callable[[str], str] = str) -> str:
    """Return a `whole` file, or a part for a notebook or the dashboard. All of the user's text is escaped."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"advice": advice, "confidence": confidence_text}
    return templates.get_template("page.html").render(result=result, whole=whole, zip=zip)
