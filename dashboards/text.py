"""Words on the page. The user's text goes out as escaped HTML, since Streamlit's Markdown has many tricks."""

import re
from html import escape

import streamlit as st


def title(text: str, beside: str = "") -> None:
    """Draw a page's title."""
    st.html(f'<div class="title"><h1>{escape(text)}</h1><span>{escape(beside)}</span></div>')


def note(text: str) -> None:
    """Draw a quiet remark."""
    st.html(f'<p class="note">{escape(text)}</p>')


def notice(text: str, kind: str = "info") -> None:
    """Draw an `info`, a `warning` or an `error`."""
    st.html(f'<p class="notice {kind}" role="status">{escape(text)}</p>')


def literal(text: str) -> str:
    """Return Markdown that a widget's label shows as exactly this text, in a code span where it needs one.

    Escapes are not enough: emoji codes and bare addresses are recognised after they have been undone.
    """
    text = " ".join(text.split())
    word = r"[^\W_](?:[^\W_]|[ ,;'/%()=-]|[.:](?= |$)|_(?=[^\W_])|(?<=\d)\.(?=\d))*"
    if re.fullmatch(word, text) and "--" not in text:
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
