"""Controls whose state is the page's address, so that any view can be shared.

Streamlit's own binding drops defaults, which change as studies arrive, and forgets everything between pages.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st

FILTER = "where."
_SHARED = ("study", "scale", "data", FILTER)

Widget = Callable[..., Any]


def begin(pages: Mapping[str, st.Page], route: str) -> None:
    """Start a drawing of the page at a route."""
    state = st.session_state
    on_screen = state["drawn"] if state.get("route") == route else {}
    state.update(pages=pages, route=route, pinned={}, on_screen=on_screen, drawn={})


def pin(name: str, value: str) -> None:
    """Have the next change write this into the address too, lest the link depend on a default."""
    st.session_state["pinned"][name] = value


def shared() -> dict[str, list[str]]:
    """Return the parameters that mean the same on every page."""
    return {name: st.query_params.get_all(name) for name in st.query_params if name.startswith(_SHARED)}


def change(values: Mapping[str, Sequence[str]], forget: tuple[str, ...] = ()) -> None:
    """Set some parameters, and drop those whose names start with one of `forget`."""
    now = {name: [value] for name, value in st.session_state["pinned"].items()}
    now |= {name: st.query_params.get_all(name) for name in st.query_params}
    kept = {name: value for name, value in now.items() if not name.startswith(forget)}
    st.query_params.from_dict({name: value for name, value in {**kept, **values}.items() if value})


def bound(
    widget: Widget,
    label: str,
    name: str,
    value: Any,
    write: Callable[[Any], Sequence[str]],
    /,
    forget: tuple[str, ...] = (),
    **options: Any,
) -> Any:
    """Draw a widget at `value`. When the reader changes it, `write` words the parameter `name`."""
    key, state = f"url-{name}", st.session_state
    labels = state["drawn"][key] = list(map(options.get("format_func", str), options.get("options", ())))
    if state["on_screen"].get(key) != labels or state.get(key) != value:  # setting it redraws it, slowly
        state[key] = value
    widget(label, key=key, on_change=lambda: change({name: write(state[key])}, forget), **options)
    return value


def choice(
    widget: Widget,
    label: str,
    name: str,
    labels: Mapping[str, str],
    default: str | None = None,
    **options: Any,
) -> str:
    """Let the reader choose one key of `labels`. The default is the first."""
    asked = st.query_params.get(name)
    value = asked if asked in labels else default or next(iter(labels))
    options |= {"options": list(labels), "format_func": labels.__getitem__}
    return bound(widget, label, name, value, lambda chosen: [chosen], **options)


def log_switch(*, default: bool) -> bool:
    """Let the reader turn logarithmic axes on (1) or off (0)."""
    value = {"0": False, "1": True}.get(st.query_params.get("log", ""), default)
    return bound(st.toggle, "Logarithmic axes", "log", value, lambda on: [str(int(on))])


def address(route: str, **parameters: str) -> str:
    """Return the address of a page, relative to any other."""
    return f"./{route}?{urlencode(parameters)}"


def link(route: str, label: str, **parameters: str) -> None:
    """Draw a link to a page."""
    page = st.session_state["pages"][route]
    st.page_link(
        page, label=label, icon=":material/arrow_forward:", icon_position="right", query_params=parameters
    )


def grid_command(arguments: str, out: Path) -> str:
    """Return a command whose runs would show up here."""
    return f"boundlab grid {arguments} --out {shlex.quote(str(out))}"
