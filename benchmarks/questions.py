"""Each kind of question, through the command line and Python, in a small and a large registry.

    python benchmarks/questions.py [PATIENTS ...]

Every study has patients who drop out or die, and asks about five kinds of policy and a contrast.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import yaml
from calibration import markdown
from calibration_clinic import AT, DEAD, ENDPOINTS, Clinic
from timing import PRACTICA, timed

from practica.models import Adopted, Episodes, Shift, StartWhen, evaluate
from practica.models.policies.uniform import Constant

ACTIONS, LIMITS = ["none", "drug"], [0.5, 1.0]
SCORE = {"of": "score", "at": AT, "better": "lower", "death": DEAD}
QUESTIONS = {
    "risk": {"kind": "risk", "of": "event", "at": AT},
    "value": {"kind": "value", "window": 3, **SCORE},
    "average": {"kind": "average", **SCORE},
}
START = {"sql": "severity > $limit", "action": "drug", "before": "none", "grace": 1}
POLICIES = [
    {"name": "never", "kind": "constant", "action": "none"},
    {"name": "sometimes", "kind": "constant", "action": "drug", "adoption": 0.3},
    {"name": "more", "kind": "shift", "by": 1, "levels": ACTIONS},
    {"name": "likelier", "kind": "incremental", "odds": 2, "action": "drug"},
    {"name": "start", "kind": "start_when", **START, "vary": {"limit": LIMITS}},
]
CONTRASTS = [["sometimes", "never"]]


def write_study(folder: Path, visits: pd.DataFrame, question: str) -> Path:
    ends = visits.groupby("episode_id")[["end_time", "end_reason"]].transform("last")
    columns = ["episode_id", "time", "action", "frailty", "severity", "score"]
    visits[columns].assign(**ends).to_csv(folder / "visits.csv", index=False)
    source = {"kind": "visits", "path": "visits.csv", "patient": "episode_id", "time": "time"}
    source |= {"action": "action", "covariates": columns[3:]} | {name: name for name in ends}
    study = {"name": question, "source": source, "endpoint": QUESTIONS[question]}
    study |= {"policies": POLICIES, "contrasts": CONTRASTS}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def from_python(visits: pd.DataFrame, measured: pd.DataFrame, question: str) -> float:
    """The same but for `incremental`, which would need a behavior model to be fitted first."""

    def above(limit: float) -> Callable[[pd.DataFrame], pd.Series]:
        return lambda states: states["severity"] > limit

    policies = {"never": Constant(0, 2), "sometimes": Adopted(Constant(1, 2), 0.3)}
    policies |= {"more": Shift(ACTIONS, 1, levels=ACTIONS)}
    policies |= {f"start {x}": StartWhen(above(x), ACTIONS, "drug", "none", 1) for x in LIMITS}
    start, states = time.perf_counter(), ["stage", "frailty", "severity", "previous_action"]
    episodes = Episodes.from_frame(visits, states, ACTIONS, measured)
    evaluate(episodes, policies, ENDPOINTS[question], contrasts=CONTRASTS)
    return time.perf_counter() - start


def jobs(patients: int, folder: Path) -> Iterator[tuple[str, float]]:
    for question in QUESTIONS:
        visits, measured = Clinic(irregular=True).records(question, patients, 2027)
        study = write_study(folder, visits, question)
        if question == "risk":
            yield "`init`", timed(PRACTICA, "init", "visits", "--data", folder / "visits.csv").wall
            yield "`check`", timed(PRACTICA, "check", study).wall
        yield f"`run`, {question}", timed(PRACTICA, "run", study, "--out", folder / question).wall
        yield f"`evaluate`, {question}", from_python(visits, measured, question)


if __name__ == "__main__":
    from_python(*Clinic().records("value", 500, 0), "value")  # Loads the compiled code.
    table = {}
    for patients in map(int, sys.argv[1:] or (500, 50_000)):
        with tempfile.TemporaryDirectory() as scratch:
            table[f"{patients:,} patients, s"] = dict(jobs(patients, Path(scratch)))
    print(markdown(pd.DataFrame(table).rename_axis("job")))
