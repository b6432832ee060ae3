"""Progress messages, and the environment that keeps libraries from calling home."""

import os
import sys

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def keep_private() -> None:
    """Turn telemetry off, and make new files readable by their owner alone."""
    os.environ.update(NO_TELEMETRY)
    os.umask(0o077)
