import os

from practica.console import NO_TELEMETRY, collect_rarely

os.environ.update(NO_TELEMETRY)
collect_rarely()
