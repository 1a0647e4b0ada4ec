"""The Streamlit script: the pages, the links between them, and the watch on the store."""

import sys
from pathlib import Path

import streamlit as st

from boundlab.dashboards import panels, url
from boundlab.dashboards.live import Visit, live
from boundlab.dashboards.scope import NothingToShowError
from boundlab.dashboards.views import certificates, gp, matters, overview, paper, run
from boundlab.models.errors import InputError

_VIEWS = {
    "": ("Overview", overview.show),
    "certificates": ("Certificates", certificates.show),
    "settings": ("What matters", matters.show),
    "search": ("Search", matters.show_search),
    "run": ("A run", run.show),
    "compare": ("Compare", run.show_two),
    "paper": ("Paper", paper.show),
    "gp": ("Gaussian processes", gp.show),
}
"""Each page's title and its drawing, by route. Routes are public."""

_SUITS = {"certificates": certificates.suits, "paper": paper.suits, "gp": gp.suits}
"""The pages that can show only some studies."""

_OF_A_RUN = ("run", "compare")
_WATCH_EVERY = 4  # seconds
_HERE = Path(__file__).parent


def _main(visit: Visit) -> None:
    # An icon of our own, since the browser would fetch one of Streamlit's from an outside host.
    st.set_page_config("Boundlab", str(_HERE / "icon.svg"), layout="wide")
    st.html(_HERE / "style.css")
    pages = {
        route: st.Page(lambda: None, title=title, url_path=route or "overview", default=not route)
        for route, (title, _) in _VIEWS.items()
    }
    route = st.navigation(list(pages.values()), position="hidden").url_path
    url.begin(pages, route)
    bar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="bar")
    bar.html('<span class="brand">Boundlab</span>', width="content")
    try:
        _links(bar, visit, pages)
        _VIEWS[route][1](visit)
    except NothingToShowError as nothing:
        panels.notice(nothing.message)
        if nothing.command:
            st.code(nothing.command, "bash", wrap_lines=True)
    except InputError as error:
        panels.notice(f"{str(error)[0].upper()}{str(error)[1:]} This page tries again by itself.", "error")
    else:
        if route:
            with bar:
                _offer_news(visit)
            return
    with bar:
        _follow(visit)


def _links(bar: st.delta_generator.DeltaGenerator, visit: Visit, pages: dict[str, st.Page]) -> None:
    """Link to every page, keeping the study and the filters for those that can show them."""
    with st.spinner("Opening the store"):
        studies = visit.studies()
    if not studies:
        raise NothingToShowError(
            f"No study has run in {visit.out}, or on a server in MLFLOW_TRACKING_URI, yet. Check --out, or "
            "start with this one. It will appear here as it runs.",
            url.grid_command("e1 --scale laptop --data digits", visit.out),
        )
    study = studies.get(st.query_params.get("study", ""))
    for route, page in pages.items():
        carried = study is None or (route and (route not in _SUITS or _SUITS[route](study)))
        parameters = url.shared() | ({"run": st.query_params.get_all("run")} if route in _OF_A_RUN else {})
        bar.page_link(page, query_params=parameters if carried else None)


@st.fragment(run_every=_WATCH_EVERY)
def _follow(visit: Visit) -> None:
    if visit.is_behind():
        st.rerun()


@st.fragment(run_every=_WATCH_EVERY)
def _offer_news(visit: Visit) -> None:
    # Drawing the page again unasked would undo the reader's zoom and selection.
    if visit.is_behind() and st.button("Show newer results", icon=":material/refresh:", size="small"):
        st.rerun()


if __name__ == "__main__":
    _main(Visit(live(Path(sys.argv[1])), sys.argv[2]))
