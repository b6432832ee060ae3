import os

from practica.console import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)
