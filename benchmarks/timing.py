"""Times a command, with the peak memory of all its processes together."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PRACTICA = Path(sys.executable).with_name("practica")
SAMPLED_SECONDS = 0.2


class Timing(NamedTuple):
    """`largest` is the peak of any one process, and `peak` that of their sum, in GB."""

    wall: float
    cpu: float
    largest: float
    peak: float


def timed(*command: object) -> Timing:
    with tempfile.TemporaryFile("w+") as said:
        start, peak, sampled = time.perf_counter(), 0, 0.0
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=said)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.01)
            if time.perf_counter() > sampled + SAMPLED_SECONDS:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(one.memory_info().rss for one in family))
                sampled = time.perf_counter()
        wall, (_, status, usage) = time.perf_counter() - start, ended
        if status:
            said.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{said.read()}")
    largest = usage.ru_maxrss / 2**20
    return Timing(wall, usage.ru_utime + usage.ru_stime, largest, max(peak / 2**30, largest))
