"""The short jobs, in which start-up matters most, beside another installation of practica.

    python benchmarks/start_up.py [OTHER/.venv/bin/practica] [--runs 3] [--no-demo]

Each time is the least of the runs, which alternate. A first run fills the caches and is left out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from calibration import markdown
from studies import registry


def seconds(*command: object) -> dict[str, float]:
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return {"wall, s": time.perf_counter() - start, "CPU, s": sum(os.times()[2:4]) - before}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("other", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-demo", action="store_true")
    given, rows = parser.parse_args(), []
    programs = {"this": Path(sys.executable).with_name("practica")}
    programs |= {"other": given.other} if given.other else {}
    with tempfile.TemporaryDirectory() as scratch:
        study, out = registry(Path(scratch), 500), Path(scratch) / "out"
        jobs = {"A default study, 500 patients": ("run", study, "--out", out)}
        jobs |= {} if given.no_demo else {"The demo": ("demo", "--out", out)}
        for program in programs.values():
            seconds(program, "run", study, "--out", out)
            shutil.rmtree(out)
        for _ in range(given.runs):
            for job, arguments in jobs.items():
                for name, program in programs.items():
                    rows.append({"job": job, "program": name} | seconds(program, *arguments))
                    shutil.rmtree(out)
            checking = seconds(programs["this"], "check", study)
            rows.append({"job": "`check`, 500 patients", "program": "this"} | checking)
    print(markdown(pd.DataFrame(rows).groupby(["job", "program"], sort=False).min()))
