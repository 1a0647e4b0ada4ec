import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=90_000)


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("BOUNDLAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH, nor named by BOUNDLAB_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def dashboard(browser, free_port):
    """Start `python -m dashboards` on a folder and open it. The page must ask no other host for anything."""
    requested = []
    with ExitStack() as stack:

        def open_page(out):
            port = free_port()
            command = [sys.executable, "-m", "dashboards", "--out", str(out), "--port", str(port)]
            server = stack.enter_context(subprocess.Popen(command))
            stack.callback(server.terminate)
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            stack.callback(page.close)
            page.on("request", lambda request: requested.append(request.url))
            page.goto(f"http://127.0.0.1:{port}")
            return page

        yield open_page
    assert [url for url in requested if not url.startswith(("http://127.0.0.1:", "blob:", "data:"))] == []
