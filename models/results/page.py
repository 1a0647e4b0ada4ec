"""A result as HTML that needs nothing else, for a reader who is no statistician."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from boundlab.bounds.promise import confidence_text

if TYPE_CHECKING:
    from boundlab.models.results.result import Result


def result_page(result: "Result", *, whole: bool = True, advice: Callable[[str], str] = str) -> str:
    """Return a `whole` file, or a part for a notebook or the dashboard. All of the user's text is escaped.

    `advice` rewords the sentences that may name a flag.
    """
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
