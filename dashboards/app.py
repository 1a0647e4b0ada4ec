"""The Streamlit script: choose a study, a scale and a data set, and show them."""

import sys
from pathlib import Path

import streamlit as st

from dashboards import certificates
from dashboards.text import literal
from study.errors import InputError
from study.results import load_results, study_names

_FRESH_FOR = 15  # seconds

_names = st.cache_data(ttl=_FRESH_FOR, show_spinner="Opening the store")(study_names)
_results = st.cache_data(ttl=_FRESH_FOR, show_spinner="Reading the runs")(load_results)


def _show(out: Path) -> None:
    names = _names(out)
    if not names:
        st.title("Boundlab", anchor=False)
        st.info(f"No study has run in {literal(str(out))} yet. Check `--out`, or start with this one:")
        st.code("python -m study.grid e1 --scale laptop --data digits", "bash")
        return
    results = _results(st.sidebar.selectbox("Study", names), out)
    scale = st.sidebar.selectbox("Scale", results.scales)
    dataset = st.sidebar.selectbox("Data set", sorted(results.planned[scale]))
    st.title(literal(results.title), anchor=False)
    for gap in results.gaps(scale):
        st.warning(literal(gap))
    runs = results.finished(scale)
    runs = runs[runs["dataset"] == dataset]
    if runs.empty:
        st.info("No run has finished here. Reload to check again. The reasons for any failures are below.")
        st.dataframe(results.runs["failure"].replace("", None).value_counts())
    elif "certificate" in runs:
        certificates.show(results, runs)
    else:
        st.info("These runs have no certificates. `python -m study.report` draws their tables and figures.")
        st.dataframe(runs, hide_index=True)


if __name__ == "__main__":
    st.set_page_config("Boundlab", layout="wide")
    try:
        _show(Path(sys.argv[1]))
    except InputError as error:
        st.error(literal(str(error)))
