"""Each case is a script of its own, as the command line is."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

SCRIPT = """
import os, signal, sys, time
from functools import partial
from practica import side_process as side

side.PREPARED_BY["toy"] = ("colorsys",)

def chatty():
    side.tell("halfway", print)
    return os.getpid()

def dies(parent):
    if os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return "done here"

def refuses():
    raise ValueError(f"refused in {{os.getpid()}}")

def slow(number):
    time.sleep(0.02)
    return number, os.getpid()

def stays():
    print(os.getpid(), flush=True)
    time.sleep(600)

if __name__ == "__main__":
    side.allow()
    with side.started(["toy"]):
        {}
"""


def start(tmp_path, *lines):
    (tmp_path / "script.py").write_text(SCRIPT.format("\n        ".join(lines)))
    return subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def test_work_is_done_there_and_shared_and_its_messages_arrive(tmp_path):
    script = start(
        tmp_path,
        "print(side.call('toy', chatty, hear=lambda text: print('heard', text)) != os.getpid())",
        "numbers, pids = zip(*side.shared('toy', [partial(slow, n) for n in range(20)]))",
        "print(numbers == tuple(range(20)), len(set(pids)))",
    )
    assert script.communicate() == ("heard halfway\nTrue\nTrue 2\n", "")


@pytest.mark.parametrize(
    "work", ["side.call('toy', work)", "side.shared('toy', [partial(slow, 0)] * 9 + [work])[-1]"]
)
def test_work_whose_process_dies_is_done_here(tmp_path, work):
    lines = ["side.call('toy', os.getpid)", "work = partial(dies, os.getpid())", f"print({work})"]
    assert start(tmp_path, *lines).communicate() == ("done here\n", "")


def test_an_error_is_raised_here_and_once(tmp_path):
    script = start(tmp_path, "side.call('toy', refuses)")
    errors = script.communicate()[1]
    assert errors.count("Traceback") == 1 and errors.endswith(f"refused in {script.pid}\n")


@pytest.mark.parametrize("how", ["kill -9", "Ctrl-C"])
def test_it_listens_nowhere_and_ends_with_its_parent(tmp_path, how):
    script = start(tmp_path, "side.call('toy', stays)")
    side = psutil.Process(int(script.stdout.readline()))
    assert [socket for socket in side.net_connections("all") if socket.laddr] == []
    script.kill() if how == "kill -9" else os.killpg(script.pid, signal.SIGINT)
    # This returns once no process has the script's output open.
    assert script.communicate(timeout=60)[1].count("Traceback") == (how == "Ctrl-C")
