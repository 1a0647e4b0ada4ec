"""The look of our figures."""

from contextlib import AbstractContextManager

import matplotlib as mpl

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

MARKERS = "os^Dv<>P"


def paper_style() -> AbstractContextManager[None]:
    """Return the context in which reports are built and saved."""
    return mpl.rc_context(
        {
            "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "font.size": 9,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # real fonts, as publishers ask
            "savefig.dpi": 160,
        }
    )


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text as TeX, or hiding it from a legend."""
    return text.replace("$", r"\$").lstrip("_") or "_ "
