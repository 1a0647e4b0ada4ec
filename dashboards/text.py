"""Showing the user's text in Streamlit, whose Markdown has many more tricks than CommonMark."""

import re


def literal(text: str) -> str:
    """Return Markdown that Streamlit shows as exactly this text, in a code span where it needs one.

    Escapes are not enough: emoji codes and bare addresses are recognised after they have been undone.
    """
    text = " ".join(text.split())
    if re.fullmatch(r"[^\W_](?:[^\W_]|[ ,;'/%()=-]|[.:](?= |$)|_(?=[^\W_]))*", text) and "--" not in text:
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
