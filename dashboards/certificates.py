"""The certificates of a grid on one data set: the paper's Figure 2, and the runs behind it."""

import math

import pandas as pd
import streamlit as st

from dashboards.charts import certificate_scatter
from dashboards.text import literal
from study.reports.pnn import AXES, rank_correlation
from study.reports.text import bound_text
from study.results import Results

_BOUNDS = {"certificate": "Pays for choosing", "certificate_single": "Single run (the paper's)"}


def show(results: Results, runs: pd.DataFrame) -> None:
    """Draw the page for some finished runs."""
    varied = results.varied(runs)
    colours = sorted(varied, key=lambda name: name != "prior_scale") or ["prior_scale"]
    colour = st.sidebar.selectbox("Colour by", colours)
    bound = st.sidebar.radio("Certificate", list(_BOUNDS), format_func=_BOUNDS.__getitem__)
    log = st.sidebar.toggle("Logarithmic axes", value=True)

    _headline(runs)
    if bound == "certificate_single":
        st.warning(
            "A single-run certificate holds only for a run named beforehand, not for the best of these."
        )
    for place, (column, title) in zip(st.columns(len(AXES)), AXES.items(), strict=True):
        if column not in runs or runs[column].isna().all():
            place.info(f"{title}: these runs have no test set.")
            continue
        chart = certificate_scatter(runs, column, title, bound, colour=colour, details=varied, log=log)
        place.plotly_chart(chart, key=column, config={"displaylogo": False})
        if not math.isnan(correlation := rank_correlation(runs, bound, column)):
            place.caption(f"Rank correlation {correlation:.3f}")

    st.subheader("Runs, best first", anchor=False)
    ranked, bounds = runs.sort_values(bound), [*_BOUNDS, "holdout_bound"]
    others = [name for name in ("test_error", "kl", *varied, "run_id") if name in runs]
    st.dataframe(pd.concat([ranked[bounds].map(bound_text), ranked[others]], axis=1), hide_index=True)


def _headline(runs: pd.DataFrame) -> None:
    best = runs.loc[runs["certificate"].idxmin()]
    test_error = best.get("test_error", math.nan)
    figures = {
        "Best certificate": bound_text(best["certificate"]),
        "Its test error": "no test set" if pd.isna(test_error) else f"{test_error:.4f}",
        "Its prior's hold-out bound": bound_text(best["holdout_bound"]),
        "Majority-class error": f"{best['majority_error']:.4f}",
    }
    for place, (label, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
        place.metric(label, figure, border=True)
    st.caption(
        f"{len(runs):,} runs on {literal(best['dataset'])}. The best certificate bounds the stochastic "
        f"classifier's error with probability {100 * best['confidence']:.10g}%, and pays for choosing among "
        f"{best['priors_tried']:,.0f} priors."
    )
