import logging
import sys

import pytest

from practica.console import LOG, announce
from practica.time_left import TimeLeft


@pytest.fixture
def logged(caplog):
    LOG.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, LOG.name):
        yield caplog
    LOG.removeHandler(caplog.handler)


def follow(*moments):
    """Each is a time and the share done then."""
    progress = TimeLeft(iter([0, *(time for time, _ in moments)]).__next__)
    with progress.shown():
        for _, done in moments:
            progress(done)
        announce("Next")


def test_a_pipe_gets_an_occasional_line_and_time_in_a_queue_does_not_count(capsys, logged):
    follow((500, 0), (510, 0.05), (540, 0.2), (550, 0.25), (580, 0.1), (680, 0.9), (720, 1))
    lines = ["  20% done, about 3 min left", "  90% done, about 20 s left", "Next"]
    assert capsys.readouterr().err.splitlines() == lines
    assert [message.strip() for message in logged.messages] == [line.strip() for line in lines]


def test_a_terminal_gets_one_line_that_updates_and_is_wiped(capsys, logged, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    follow((1, 0.01), (10, 0.1), (40, 0.5))
    first, second = "  10% done, about 2 min left", "  50% done, about 40 s left"
    assert capsys.readouterr().err == f"{first}\r{second} \r{' ' * len(second)}\rNext\n"
    assert logged.messages == [second, "Next"]


def test_work_that_nobody_waits_for_yet_is_silent(capsys):
    TimeLeft(iter([0, 100]).__next__)(0.5)
    assert capsys.readouterr().err == ""
