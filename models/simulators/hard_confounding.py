"""Single decisions in which every confounder is recorded, but in a form that is easy to miss."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.episodes import Episodes

World = Callable[[int, np.random.Generator], Episodes]


def _episodes(
    features: Floats, severity: Floats | Ints, rng: np.random.Generator, barred: Bools | None = None
) -> Episodes:
    """Sicker patients get the drug more and do worse. It is inert, unless some are `barred`."""
    severity = (severity - severity.mean()) / severity.std()
    drug = rng.random(len(severity)) < expit(0.8 * severity)
    if barred is not None:
        drug &= ~barred
    reward = rng.normal(size=len(drug)) - severity + (0 if barred is None else 0.4) * drug
    states = pd.DataFrame(features).add_prefix("x")
    frame = pd.DataFrame({"episode_id": states.index, "action": np.where(drug, "drug", "none")})
    return Episodes.from_frame(frame.assign(reward=reward), states, ("drug", "none"))


def _labs(n: int, rng: np.random.Generator, width: int = 26) -> Floats:
    """Skewed, and correlated through one common factor."""
    return np.exp(0.4 * rng.normal(size=(n, width)) + 0.3 * rng.normal(size=(n, 1)))


def ratios(n: int, rng: np.random.Generator) -> Episodes:
    x = _labs(n, rng)
    return _episodes(x, (x[:, :3] / x[:, 3:6]).clip(max=4).sum(axis=1), rng)


def ratio_thresholds(n: int, rng: np.random.Generator) -> Episodes:
    x = _labs(n, rng)
    return _episodes(x, (x[:, :3] / x[:, 3:6] > 1.2).sum(axis=1), rng)


def products(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 26))
    return _episodes(x, (x[:, :3] * x[:, 3:6]).clip(-3, 3).sum(axis=1), rng)


def rules(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 26))
    return _episodes(x, ((x[:, :3] > 0.2) & (x[:, 3:6] < 0.3)).sum(axis=1), rng)


def vitals(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 12))
    return _episodes(x, (np.abs(x) - 0.5).clip(0).sum(axis=1), rng)


def codes(n: int, rng: np.random.Generator) -> Episodes:
    x = (rng.random((n, 200)) < rng.uniform(0.005, 0.04, 200)) * 1.0
    return _episodes(x, x @ rng.uniform(0.5, 1.5, 200), rng)


def criteria(n: int, rng: np.random.Generator) -> Episodes:
    x = (rng.random((n, 20)) < 0.3) * 1.0
    return _episodes(x, (x[:, :10].sum(axis=1) >= 4) * 1.0, rng)


def any_abnormal(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 12))
    return _episodes(x, np.asarray((np.abs(x[:, :6]) > 1.6).any(axis=1), float), rng)


def never_treated(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 23))
    return _episodes(x, x[:, 0], rng, (x[:, 1] > 1.96) | (x[:, 2] < -1.96))


def never_treated_pair(n: int, rng: np.random.Generator) -> Episodes:
    x = rng.normal(size=(n, 23))
    return _episodes(x, x[:, 0], rng, (x[:, 1] > 0.9) & (x[:, 2] < -0.9))


WORLDS: dict[str, World] = {
    world.__name__: world
    for world in (
        *(ratios, ratio_thresholds, products, rules, vitals, codes, criteria, any_abnormal),
        *(never_treated, never_treated_pair),
    )
}
