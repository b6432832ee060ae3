"""Progress messages, and the process-wide settings of a run."""

import atexit
import gc
import logging
import os
import sys

from practica.errors import without_values

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


LOG = logging.getLogger("practica")
"""Dagster and Prefect copy it to the run's log."""
LOG.setLevel(logging.INFO)
LOG.propagate = False

_width = 0  # Of the line that `overwrite` left on the terminal.


def overwrite(line: str) -> None:
    """Shows a line until the next one, or the next message."""
    global _width
    if line or _width:
        print(line.ljust(_width), end="\r", file=sys.stderr, flush=True)
        _width = len(line)


def announce(message: str) -> None:
    overwrite("")
    print(message, file=sys.stderr, flush=True)
    LOG.info("%s", without_values(message))


def collect_rarely() -> None:
    """The libraries make millions of lasting objects, which Python would keep looking through."""
    gc.set_threshold(100_000, 20, 100)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # torch's GPU build loads Triton, which would list all that was left as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def keep_private() -> None:
    """Turn telemetry off, and make new files readable by their owner alone."""
    os.environ.update(NO_TELEMETRY)
    os.umask(0o077)
