"""Real servers on loopback, and a real browser."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import psutil
import pytest

from support import PRACTICA


def wait_for(probe, seconds=400):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except OSError:
            pass
        time.sleep(0.5)
    pytest.fail("the server did not get there")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(*arguments, program=PRACTICA):
    """Gives a function that asks the server. Afterwards, Ctrl-C must stop all that it started."""
    port = free_port()
    server = subprocess.Popen([program, *arguments, "--port", str(port)])
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/{path}", data, {"Content-Type": "application/json"}
        )
        assert server.poll() is None
        with direct.open(request, timeout=120) as response:
            return json.load(response)

    try:
        yield ask
    finally:
        started = (
            psutil.Process(server.pid).children(recursive=True) if server.poll() is None else []
        )
        server.send_signal(signal.SIGINT)
        server.wait(60)
    _, alive = psutil.wait_procs(started, 5)
    assert [process for process in alive if process.status() != "zombie"] == []


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "chromium is not installed"
        )
    quiet = ["background-networking", "component-update", "sync", "quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=[f"--disable-{feature}" for feature in quiet],
            chromium_sandbox=os.geteuid() != 0,
        )
