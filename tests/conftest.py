import os

from practica.orchestration.console import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)
