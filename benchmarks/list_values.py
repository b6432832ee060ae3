"""The table of Laber's talk on decision lists: each method's true value in four scenarios.

    python benchmarks/list_values.py [REPLICATIONS] [METHOD ...]

Every replication has its own training and test patients. Settings were chosen on other seeds.
"""

import sys

import numpy as np
import pandas as pd
from calibration import markdown

from practica.models.policies.experience import Experience
from practica.models.policies.list_regime import ListRegime
from practica.models.policies.outcome_weighted import OutcomeWeighted
from practica.models.policies.q_regression import QRegression
from practica.models.simulators.list_scenarios import SCENARIOS

METHODS = {
    "list": ListRegime,
    "forest": lambda: QRegression("forest"),
    "lasso": lambda: QRegression("lasso"),
    "bowl": OutcomeWeighted,
    "kernel_list": lambda: ListRegime("kernel"),
    "forest_list": lambda: ListRegime("forest"),
    "lasso_list": lambda: ListRegime("lasso"),
}
PUBLISHED = {"I": (6.63, 6.94), "II": (3.66, 3.73), "III": (14.49, 18.60), "V": (23.68, 26.80)}


def mean_value(name: str, n: int, method: str, replications: int) -> str:
    scenario, values = SCENARIOS[name], []
    for seed in range(replications):
        episodes, propensity = scenario.sample(n, seed)
        policy = METHODS[method]().fit(Experience(episodes, propensity=propensity))
        values.append(scenario.true_value(policy, 1000 if name == "V" else 3000, 10**6 + seed))
    cell = f"{np.mean(values):.2f} ({np.std(values, ddof=1) / replications**0.5:.2f})"
    print(name, n, method, cell, file=sys.stderr, flush=True)
    return cell


if __name__ == "__main__":
    replications = int(sys.argv[1]) if sys.argv[1:] else 100
    rows = [
        {"scenario": name, "n": n, "optimum": f"{SCENARIOS[name].optimum:.2f}"}
        | {"published list": f"{published:.2f}"}
        | {m: mean_value(name, n, m, replications) for m in sys.argv[2:] or list(METHODS)[:4]}
        for name, pair in PUBLISHED.items()
        for n, published in zip((100, 400), pair, strict=True)
    ]
    print(markdown(pd.DataFrame(rows).set_index("scenario")))
