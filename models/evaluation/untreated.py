"""Groups that never get a treatment, such as those with a contraindication.

No model can say what that treatment would do to them, and no weight shows that they are missing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools, Floats
from practica.models.data.encoding import Encoder


@dataclass(frozen=True)
class Limit:
    """A feature lies above or below a `cut`, or with no cut is missing.

    With a `level`, it is or is not that category. With a `join` such as "/", what is cut is the
    feature joined to the `other`.
    """

    feature: str
    level: str | None
    above: bool = True
    cut: float | None = None
    join: str = ""
    other: str = ""

    @property
    def encoder(self) -> Encoder:
        """Gives the columns that `holds` takes."""
        others = [(self.other, None)] if self.join else []
        return Encoder([(self.feature, self.level), *others])

    def holds(self, columns: Floats) -> Bools:
        # Advice seldom needs it, and it brings in scipy and numba.
        from practica.models.learners.smooth.terms import Axis

        values = Axis(tuple(range(columns.shape[1])), self.join).values(columns)
        if self.cut is None:
            return np.asarray(np.isnan(values))
        return np.asarray(values > self.cut if self.above else values < self.cut)

    def __str__(self) -> str:
        if self.level is not None:
            return f"{self.feature} is {'' if self.above else 'not '}{self.level}"
        name = f"{self.feature} {self.join} {self.other}".strip()
        if self.cut is None:
            return f"{name} is missing"
        return f"{name} {'>' if self.above else '<'} {self.cut:g}"


@dataclass(frozen=True)
class Group:
    """The states within every limit, in which the action with this index was never taken."""

    action: int
    limits: tuple[Limit, ...]

    @property
    def features(self) -> set[str]:
        return {name for limit in self.limits for name, _ in limit.encoder.columns}

    def contains(self, states: pd.DataFrame) -> Bools:
        within = [limit.holds(limit.encoder.transform(states)) for limit in self.limits]
        return np.asarray(np.all(within, axis=0))

    def __str__(self) -> str:
        return " and ".join(map(str, self.limits))
