"""The look of our figures."""

from contextlib import AbstractContextManager

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

MARKERS = "os^Dv<>P"


def paper_style() -> AbstractContextManager[None]:
    """Return the context in which reports are built and saved."""
    return mpl.rc_context(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "font.size": 9,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # real fonts, as publishers ask
            "savefig.dpi": 160,
        }
    )


def plain_log_axis(axis: Axis) -> None:
    """Label a logarithmic axis with ordinary numbers, about as densely as its range allows."""
    low, high = sorted(axis.get_view_interval())
    steps = (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps) if high > 3 * low else MaxNLocator(4))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    axis.set_minor_formatter(NullFormatter())


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text as TeX, or hiding it from a legend."""
    return text.replace("$", r"\$").lstrip("_") or "_ "
