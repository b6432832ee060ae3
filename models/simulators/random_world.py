"""A world drawn at random: its features, prescribing, effects, length, drop-out and size."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from practica.models.data.arrays import Floats, Ints
from practica.models.data.encoding import one_hot
from practica.models.policies.policy import Policy
from practica.models.simulators.random_shapes import SHAPES, random_shape
from practica.models.simulators.simulator import Simulator, end_reasons

PILOT_PATIENTS = 4000


class RandomWorld(Simulator):
    """No confounder is hidden. `stages`, `inert` and `drop_out` are drawn too, unless given.

    Each feature is a lab (skewed), a vital sign (symmetric) or a yes or no that never changes.
    The first two drift, and treatment moves them. A few random shapes of the features drive
    prescribing and the reward, and one decides who gains from each treatment.
    """

    def __init__(
        self,
        seed: int,
        stages: int | None = None,
        inert: bool | None = None,
        drop_out: bool | None = None,
    ) -> None:
        rng = np.random.default_rng([seed, 18])
        drawn = int(rng.choice([1, 1, 1, 2, 3, 4, 6, 10])), rng.random() < 0.4, rng.random() < 0.4
        self.max_stages = stages or drawn[0]
        self.inert = drawn[1] if inert is None else inert
        self.drop_out = drawn[2] if drop_out is None else drop_out
        self.size = 100 * round(np.exp(rng.uniform(np.log(10), np.log(80))))
        self.actions = tuple("ABCD"[: rng.choice([2, 2, 2, 3, 4])])
        self._draw_features(rng)
        self._draw_prescribing(rng)
        self._draw_outcome(rng)

    def _draw_features(self, rng: np.random.Generator) -> None:
        width = int(rng.choice([4, 8, 15, 30]))
        self.covariates = tuple(f"x{j + 1}" for j in range(width))
        # A ratio needs two labs.
        self.kinds = np.r_[["lab", "lab"], rng.choice(["lab", "vital", "vital", "flag"], width - 2)]
        self.skew, self.cuts = rng.uniform(0.2, 0.8, width), rng.uniform(-0.5, 1.3, width)
        self.loading, self.memory = rng.uniform(-0.7, 0.7, width), rng.uniform(0.5, 0.9)
        recorded = self._recorded(self._fresh(PILOT_PATIENTS, rng))
        self.shape_names = [str(name) for name in rng.choice(SHAPES, rng.integers(2, 6))]
        kinds = [*self.shape_names, rng.choice(SHAPES), rng.choice(["line", "step", "rule"])]
        self.shapes = [random_shape(str(k), self._normal(recorded), recorded, rng) for k in kinds]

    def _draw_prescribing(self, rng: np.random.Generator) -> None:
        """The last two shapes drive only the reward, and only who gains."""
        count, n_actions = len(self.shape_names), len(self.actions)
        self.strength = rng.uniform(0.4, 1.3)
        slopes = rng.normal(size=(count, n_actions))
        slopes -= slopes.mean(axis=1, keepdims=True)
        self.leaning = self.strength * slopes / np.linalg.norm(slopes[:, 1] - slopes[:, 0]).clip(1)
        self.habit, self.stickiness = rng.normal(0, 0.35, n_actions), rng.uniform(0, 3)
        self.leaving = rng.uniform(-3, -2), rng.normal(0, 0.4, count), rng.normal(0, 0.4, n_actions)

    def _draw_outcome(self, rng: np.random.Generator) -> None:
        n_actions, width = len(self.actions), len(self.covariates)
        # Shapes that favour B mostly push the reward one way, so that they do not cancel.
        signs = np.sign(self.leaning[:, 1] - self.leaning[:, 0]) * rng.choice([-1, 1])
        signs *= rng.choice([1, 1, 1, -1], len(signs))
        self.prognosis = np.r_[signs, 1] * rng.uniform(0.3, 1, len(signs) + 1)
        active = 0.0 if self.inert else 1.0
        self.effect, self.modified = active * rng.normal(0, 0.3, (2, n_actions))
        self.push = active * rng.normal(0, 0.2, (n_actions, width)) * (rng.random(width) < 0.4)
        self.noise = str(rng.choice(["normal", "normal", "heavy", "binary"]))
        self.noise_scale, self.terminal = rng.uniform(0.5, 2), rng.random() < 0.3

    def _fresh(self, n: int, rng: np.random.Generator) -> Floats:
        own = rng.normal(size=(n, len(self.loading))) * np.sqrt(1 - self.loading**2)
        return np.asarray(own + rng.normal(size=(n, 1)) * self.loading)

    def _recorded(self, normal: Floats) -> Floats:
        choices = [10 * np.exp(self.skew * normal), normal > self.cuts]
        return np.select([self.kinds == "lab", self.kinds == "flag"], choices, 80 + 10 * normal)

    def _normal(self, recorded: Floats) -> Floats:
        choices = [np.log(recorded.clip(1e-9) / 10) / self.skew, 2 * recorded - 1]
        kinds = [self.kinds == "lab", self.kinds == "flag"]
        return np.asarray(np.select(kinds, choices, (recorded - 80) / 10))

    def _shaped(self, patients: pd.DataFrame) -> Floats:
        recorded = patients[list(self.covariates)].to_numpy()
        normal = self._normal(recorded)
        return np.column_stack([shape(normal, recorded) for shape in self.shapes])

    def admit(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(self._recorded(self._fresh(n, rng)), columns=list(self.covariates))

    def behavior(self, patients: pd.DataFrame) -> Floats:
        staying = one_hot(patients["previous"].to_numpy(), len(self.actions))
        scores = self.habit + self._shaped(patients)[:, :-2] @ self.leaning
        return np.asarray(softmax(scores + self.stickiness * staying, axis=1))

    def expected_reward(self, patients: pd.DataFrame, action: Ints) -> Floats:
        shaped = self._shaped(patients)
        mean = shaped[:, :-1] @ self.prognosis + self.effect[action]
        mean += self.modified[action] * shaped[:, -1]
        counts = (patients["stage"].to_numpy() == self.max_stages) | (not self.terminal)
        return np.asarray(counts * (expit(mean - 1) if self.noise == "binary" else mean))

    def advance(
        self, patients: pd.DataFrame, action: Ints, rng: np.random.Generator
    ) -> pd.DataFrame:
        n, reward = len(patients), self.expected_reward(patients, action)
        if self.noise == "binary":
            reward = (rng.random(n) < reward) * 1.0
        elif reward.any():
            errors = rng.normal(size=n) if self.noise == "normal" else rng.standard_t(4, n) / 1.4
            reward = reward + self.noise_scale * errors
        recorded = patients[list(self.covariates)].to_numpy()
        moved = self.memory * self._normal(recorded) + self.push[action]
        moved += np.sqrt(1 - self.memory**2) * self._fresh(n, rng)
        recorded = np.where(self.kinds == "flag", recorded, self._recorded(moved))
        changed = dict(zip(self.covariates, recorded.T, strict=True))
        ended = end_reasons(death=np.zeros(n, bool))
        return patients.assign(**changed, reward=reward, end_reason=ended)

    def censor(self, visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        if not self.drop_out:
            return visits
        base, slopes, by_action = self.leaving
        action = pd.Index(self.actions).get_indexer(visits["action"])
        chance = expit(base + self._shaped(visits)[:, :-2] @ slopes + by_action[action])
        leaves = pd.Series(rng.random(len(visits)) < chance * min(1, 3 / self.max_stages))
        visits = visits.assign(
            reward=visits["reward"].mask(leaves),
            end_reason=visits["end_reason"].mask(leaves, "dropout"),
        )
        earlier = leaves.groupby(visits["episode_id"]).cumsum() - leaves
        return visits[earlier == 0].reset_index(drop=True)

    @property
    def policies(self) -> dict[str, Policy]:
        """From slight changes of practice to replacing it."""

        def giving(action: Callable[[pd.DataFrame], ArrayLike], share: float = 1) -> Policy:
            return lambda states: share * one_hot(np.asarray(action(states)), len(self.actions))

        return {
            "B first": giving(lambda s: np.where(s["stage"] == 1, 1, -1)),
            "A if x1 is high": giving(lambda s: np.where(s["x1"] > 13, 0, -1)),
            "B at 30% of decisions": giving(lambda s: np.ones(len(s), int), 0.3),
            "always A": giving(lambda s: np.zeros(len(s), int)),
            "B if x2 is high, else A": giving(lambda s: (s["x2"] > 10).astype(int)),
        }
