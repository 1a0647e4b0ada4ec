"""Open the dashboard: python -m dashboards"""

import argparse
import os
import socket
import sys
from pathlib import Path

from study.command import run_command
from study.errors import InputError

_HOST = "127.0.0.1"
_OPTIONS = {
    "server.address": _HOST,  # without it, Streamlit listens everywhere and looks up the public address
    "server.headless": "true",
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": "false",
    "client.toolbarMode": "viewer",
}


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m dashboards", description="Show studies in a browser.", allow_abbrev=False
    )
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("runs"), help="default: runs")
    parser.add_argument("--port", metavar="N", type=int, default=8501, help="default: 8501")
    arguments = parser.parse_args()
    _check_port(arguments.port)
    options = [f"--{name}={value}" for name, value in (_OPTIONS | {"server.port": arguments.port}).items()]
    app, out = Path(__file__).with_name("app.py"), arguments.out.expanduser().absolute()
    os.execv(
        sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(app), *options, "--", str(out)]
    )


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
