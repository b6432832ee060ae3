"""The true mean CDAI over a length of time, in the simulated registry."""

import numpy as np
import pandas as pd

from practica.models.data.arrays import Floats
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.simulator import HistoryPolicy

SHORTEST_GAP = 120  # Days between two simulated visits.


def true_mean_cdai(
    registry: RheumatoidArthritis, days: float, n: int, policy: HistoryPolicy | None = None
) -> float:
    """Of `n` uncensored patients, with straight lines between visits. Nobody may die."""
    stages = int(days // SHORTEST_GAP) + 2

    def while_it_matters(visits: pd.DataFrame) -> Floats:
        """A decision after the time is up changes nothing, so the policy is not asked."""
        assert policy is not None
        day = visits.groupby("episode_id")["day"]
        asked = (day.transform("max") - day.transform("min") < days).to_numpy()
        latest = asked[visits["stage"] == visits["stage"].max()]
        advice = np.zeros((len(latest), len(registry.actions)))
        if latest.any():
            advice[latest] = policy(visits[asked])
        return advice

    visits = registry._follow(n, stages, policy and while_it_matters, np.random.default_rng(2**31))
    day, cdai = (
        visits.pivot(index="episode_id", columns="stage", values=name).to_numpy(float)
        for name in ("day", "cdai")
    )
    day, gap = day - day[:, :1], np.diff(day)
    within = np.clip(days - day[:, :-1], 0, gap)
    area = within * (cdai[:, :-1] + np.diff(cdai) * within / gap / 2)
    return float(area.sum(axis=1).mean() / days)
