"""Figure 4.3b of Matsson's thesis: how far estimated importance weights drift from the true ones.

    python benchmarks/weight_bias.py GUMBEL_SEPSIS_FOLDER

Each cell is the median, with quartiles, of the estimated weight over the true one among the
episodes that reach the stage. That ratio does not depend on the target policy.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from calibration import markdown

from practica import models
from practica.models.simulators.tabular import gumbel_sepsis

STAGES = (1, 5, 10, 15, 20)

if __name__ == "__main__":
    simulator = gumbel_sepsis(Path(sys.argv[1]))
    train, test, columns = (
        simulator.sample(10_000, 0),
        simulator.sample(10_000, 1),
        simulator.state_columns,
    )
    candidates = {"mlp": models.MLP(), "tree": models.CalibratedTree()}
    candidates |= {f"{size} prototypes": models.PrototypeNetwork(size) for size in (10, 30, 100)}
    taken, rows = pd.Index(simulator.actions).get_indexer(test["action"]), {}
    for name, model in candidates.items():
        model.fit(train[columns], train["action"], train["episode_id"])
        estimated = model.probabilities(test[columns], simulator.actions)[
            np.arange(len(test)), taken
        ]
        ratio = (test["propensity"] / estimated).groupby(test["episode_id"]).cumprod()
        rows[name] = {
            f"stage {stage}": "{:.2f} ({:.2f}, {:.2f})".format(
                *ratio[test["stage"] == stage].quantile([0.5, 0.25, 0.75])
            )
            for stage in STAGES
        }
    print(markdown(pd.DataFrame(rows).T.rename_axis("model")))
