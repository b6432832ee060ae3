"""A study's outcome in words."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import pandas as pd

from practica.reports.numbers import RISK, Scale
from practica.study.endpoint import Endpoint

if TYPE_CHECKING:
    from practica.models.policies.experience import Experience


@dataclass(frozen=True)
class Outcome:
    """The row of the table `question`."""

    kind: str
    outcome: str
    unit: str
    time_unit: str
    better: str
    deaths: str
    sentence: str
    min_cell_size: int

    @classmethod
    def of(
        cls,
        endpoint: Endpoint,
        data: Experience,
        reward: str | None,
        names: Mapping[str, tuple[str, str]],
        min_cell_size: int,
    ) -> Outcome:
        known, unit = names.get(endpoint.measured or "", (endpoint.of, ""))
        name, clock = endpoint.name or known, data.episodes.clock
        at = endpoint.at if isinstance(endpoint.at, str) else f"time {endpoint.at or 0:,g}"
        if endpoint.kind == "sum":
            phrase, better = _sum_of(name or f"the reward ({reward})", data), "higher"
        else:
            phrase, better = _timed(endpoint, str(name), at), endpoint.better or "lower"
        unit = endpoint.unit or ("" if unit == "yes/no" else unit)
        sentence = f"The outcome is {phrase}{f', in {unit}' if unit else ''}; {better} is better."
        if endpoint.death is not None:
            sentence += f" A patient who has died counts as {endpoint.death:g}."
        deaths = "Deaths"
        if (endpoint.kind, endpoint.of) == ("risk", "event") and data.episodes.died.any():
            sentence += " Those who die first do not count as having it."
            deaths = f"Deaths before {endpoint.name or 'the event'}"
        days = "days" if clock and clock.kind != "numbers" else ""
        return cls(endpoint.kind, phrase, unit, days, better, deaths, sentence, min_cell_size)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Outcome:
        return cls(**table.to_dict("records")[0])

    def as_table(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(self)])

    @property
    def scale(self) -> Scale:
        return RISK if self.kind == "risk" else Scale(self.unit)

    def change(self, gain: float, low: float, high: float) -> tuple[float, float, float]:
        """A gain with its limits, as the change in the outcome."""
        return (gain, low, high) if self.better == "higher" else (-gain, -high, -low)


def _timed(endpoint: Endpoint, name: str, at: str) -> str:
    if endpoint.kind == "risk":
        return f"the risk of {'the event' if name == 'event' else name} by {at}"
    if endpoint.kind == "average":
        return f"mean {name} over {at}" if isinstance(endpoint.at, str) else f"mean {name} to {at}"
    return f"{name} at {at}" if endpoint.at else name


def _sum_of(name: str, data: Experience) -> str:
    if data.follow_up.outlasts_horizon or data.horizon == 1:
        return name
    summary = "mean" if getattr(data.definition, "per_stage", False) else "sum"
    return f"the {summary} of {name} over {data.horizon} stages"
