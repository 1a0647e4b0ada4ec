"""A result as one HTML page that needs nothing else, for a reader who is no statistician."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from boundlab.models.claims import Claim
from boundlab.models.results.result import Result

_VERIFY = (
    "The result comes with a <i>bundle</i>: a folder of numbers and text. With the bundle and the table, "
    "anyone can install Boundlab and run the command below. It checks that the table has the fingerprint "
    "above, computes every claim again, and lists what it cannot check."
)
_PICTURE = (
    "The dot is what was measured. The bar is where the true rate is proved to lie, allowing for the luck of "
    "which rows were seen. Fewer rows make the dot and the end of the bar lie further apart."
)


def result_page(account: Result) -> str:
    """Return the page for a bundle of this kind. All that came from the user is escaped."""
    figures = "".join(
        f"<tr><th{' class=part' * name.startswith(' ')}>{escape(name)}</th><td "
        f"class=value>{escape(value)}</td><td>{escape(remark)}</td></tr>"
        for name, value, remark in account.figures
    )
    facts = "".join(
        f"<tr><th>{name}</th><td>{escape(text)}</td></tr>" for name, text in account.facts.items()
    )
    sections = {
        "Warnings": account.warnings and f"<div class=warning>{_list(account.warnings)}</div>",
        "The claims in a picture": account.proved
        and f"<p>{_PICTURE}</p><table class=bars>{_bars(account.proved)}</table>",
        "What this assumes": _paragraphs(account.assumptions),
        "How it compares": figures and f"<table>{figures}</table>{_paragraphs([account.footnote])}",
        "The data": f"<table>{facts}</table>{_list(account.data.get('notes', []))}",
        "How to check it": f"<p>{_VERIFY}</p><pre>boundlab verify BUNDLE TABLE</pre>",
    }
    findings = _paragraphs(account.findings)
    return (
        "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
        '<meta name=viewport content="width=device-width, initial-scale=1">'
        f"<title>{escape(account.title)}</title><style>{Path(__file__).with_suffix('.css').read_text()}</style></head>\n"
        f"<body><h1>{escape(account.title)}</h1>"
        f"<div class=promise><p>{escape(account.promise)}</p>{_list(account.sentences)}</div>\n"
        + (f"<div class=warning>{_paragraphs(account.alarms)}</div>" if account.alarms else "")
        + findings
        + "".join(f"\n<section><h2>{title}</h2>{body}</section>" for title, body in sections.items() if body)
        + "</body></html>\n"
    )


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def _list(texts: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>" if texts else ""


def _bars(bars: Sequence[Claim]) -> str:
    rows = []
    for bar in bars:
        (low, high), shown = bar.span, (*bar.proved, bar.estimate or 0)
        start, end, seen = ((value - low) / (high - low) for value in shown)
        dot = "" if bar.estimate is None else f'<circle cx="{seen:.2%}" cy="9" r="5"/>'
        picture = (
            '<svg height="18" width="100%" role="img"><rect class="track" y="4" width="100%" height="10"/>'
            f'<rect class="proved" x="{start:.2%}" y="4" width="{end - start:.2%}" height="10"/>{dot}</svg>'
        )
        rows.append(
            f"<tr><th>{escape(bar.name)}</th><td class=picture>{picture}</td>"
            f"<td><b>{bar.bound_text}</b><br><small>{bar.evidence_text}</small></td></tr>"
        )
    return (
        "".join(rows)
        + "<tr><td></td><td class=axis><span>0%</span><span>50%</span><span>100%</span></td></tr>"
    )
