"""Open the dashboard: boundlab dashboard"""

import gc
import os
import socket
from pathlib import Path

from boundlab.models.errors import InputError
from study.cli.command import Parser, run_command

_HOST = "127.0.0.1"
_OPTIONS = {
    "server.address": _HOST,  # without it, Streamlit listens everywhere and looks up the public address
    "server.headless": "true",
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": "false",
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": "false",
    "global.disableWidgetStateDuplicationWarning": "true",  # the address sets every widget
    "logger.enableRich": "false",
    "runner.magicEnabled": "false",
    "runner.postScriptGC": "false",  # it would walk every run in memory after each click
    "theme.baseFontSize": "15",
    "theme.metricValueFontSize": "1.9rem",
    "theme.metricValueFontWeight": "600",
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#3D9BD4",
}


def _main() -> int:
    parser = Parser("dashboard", "Show studies in a browser.")
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, default=Path("runs"), help="default: runs")
    add("--port", metavar="N", type=int, default=8501, help="default: 8501")
    add("--mlflow-ui", metavar="URL", help="default: the tracking server, or else http://127.0.0.1:5000")
    arguments = parser.parse_args()
    _check_port(arguments.port)
    if arguments.mlflow_ui and not arguments.mlflow_ui.startswith(("http://", "https://")):
        raise InputError(
            f"--mlflow-ui {arguments.mlflow_ui} is no address. Start it with http:// or https://."
        )
    out = arguments.out.absolute()

    from streamlit.web import cli

    import boundlab.dashboards.app  # noqa: F401 (now, so that the first visitor does not wait for it)
    from boundlab.dashboards.live import live

    gc.freeze()  # or reading many runs would walk all those modules again and again
    live(out).read_ahead()
    options = [f"--{name}={value}" for name, value in (_OPTIONS | {"server.port": arguments.port}).items()]
    script = str(Path(__file__).with_name("app.py"))
    cli.main(["run", script, *options, "--", str(out), arguments.mlflow_ui or ""], standalone_mode=False)
    return 0


def _check_port(port: int) -> None:
    if not 1 <= port <= 65535:
        raise InputError(f"--port {port} is out of range. Give a number from 1 to 65535.")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot use port {port}: {os.strerror(error.errno or 0)}. Choose another --port."
        ) from None


if __name__ == "__main__":
    run_command(_main)
