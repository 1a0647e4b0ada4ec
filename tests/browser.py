import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.dashboard import wait_for_port

PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("BOUNDLAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH, nor named by BOUNDLAB_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="session")
def serve(browser, free_port):
    """Start `boundlab dashboard` on a folder, and give a page whose addresses start there.

    The page must ask no other host for anything, and the server must log no exception, and load neither
    torch nor Ray.
    """

    @contextmanager
    def serving(out, *options):
        port, requested, log = free_port(), [], out.parent / "dashboard.log"
        command = [
            sys.executable,
            "-m",
            "boundlab.dashboards",
            "--out",
            str(out),
            "--port",
            str(port),
            *options,
        ]
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as server:
            try:
                wait_for_port(server, port)
                size = {"width": 1440, "height": 1000}
                with browser.new_context(
                    base_url=f"http://127.0.0.1:{port}", viewport=size, reduced_motion="reduce"
                ) as context:
                    context.set_default_timeout(PATIENCE)
                    context.on("request", lambda request: requested.append(request.url))
                    yield context.new_page()
                    logged, loaded = log.read_text(), Path(f"/proc/{server.pid}/maps").read_text()
            finally:
                server.terminate()
        assert "Traceback" not in logged, logged
        assert "libtorch" not in loaded and "_raylet" not in loaded
        assert [url for url in requested if not url.startswith(("http://127.0.0.1:", "blob:", "data:"))] == []

    return serving
