"""Installs practica outside the checkout, and runs the demo and the UI from there.

    python .ci/check_install.py [REQUIREMENT]

By default it builds a wheel. REQUIREMENT can be anything else that installs, such as a git URL.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")
sys.path.insert(0, str(ROOT / "tests"))

from servers import serving, wait_for  # noqa: E402


def run(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode()


def built_wheel(folder: Path) -> Path:
    """From a copy of the tracked files, so that nothing lying about in the checkout helps."""
    for name in run("git", "ls-files", folder=ROOT).splitlines():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    run(UV, "build", "--quiet", "--wheel", "source", "--out-dir", ".", folder=folder)
    shutil.rmtree(folder / "source")
    return next(folder.glob("*.whl"))


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    requirement = sys.argv[1] if sys.argv[1:] else built_wheel(folder)
    run(UV, "venv", "--quiet", "--python", sys.executable, "env", folder=folder)
    links = ["--find-links", os.environ["PIP_FIND_LINKS"]] if "PIP_FIND_LINKS" in os.environ else []
    pins = ["--constraint", ROOT / "requirements.txt", *links]
    run(UV, "pip", "install", "--quiet", "--python", "env", *pins, requirement, folder=folder)
    practica = folder / "env" / "bin" / "practica"
    if "does better than current practice" not in run(practica, "demo", folder=folder):
        sys.exit("The installed demo did not give its result.")
    with serving("ui", folder / "practica-demo", program=practica) as ask:
        wait_for(lambda: ask("graphql", {"query": "{ assetNodes { id } }"})["data"]["assetNodes"])
    print("The installed demo and UI work.")
