"""The monitors as Evidently metrics."""

from dataclasses import asdict
from typing import Any

from evidently import Dataset
from evidently.core.metric_types import SingleValue, SingleValueCalculation, SingleValueMetric
from evidently.core.report import Context

from practica.reports.drift import CANNOT_ASSESS, OK, Reading, support, treatment_drift


class TreatmentDrift(SingleValueMetric):
    looks: int


class TreatmentShare(SingleValueMetric):
    action: str
    min_cell_size: int


class EffectiveSampleSize(SingleValueMetric):
    policy: str


class MonitorValue(SingleValue):
    """A value with its status, which Evidently stores beside it."""

    status: str
    note: str


def _result(calculation: Any, reading: Reading) -> MonitorValue:
    plain = calculation.result(reading.value)
    result = MonitorValue(display_name=plain.display_name, **asdict(reading))
    result.metric_value_location = plain.metric_value_location
    return result


class TreatmentDriftCalculation(SingleValueCalculation[TreatmentDrift]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Dataset) -> Any:
        frames = current_data.as_dataframe(), reference_data.as_dataframe()
        return _result(self, treatment_drift(*frames, self.metric.looks))

    def display_name(self) -> str:
        return "Treatment drift"


class TreatmentShareCalculation(SingleValueCalculation[TreatmentShare]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Dataset) -> Any:
        given = current_data.as_dataframe()["action"] == self.metric.action
        if 0 < given.sum() < self.metric.min_cell_size:
            return _result(self, Reading(float("nan"), CANNOT_ASSESS, "too few to show"))
        return _result(self, Reading(float(given.mean()), OK))

    def display_name(self) -> str:
        return f"Share of {self.metric.action}"


class EffectiveSampleSizeCalculation(SingleValueCalculation[EffectiveSampleSize]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Dataset) -> Any:
        frames = current_data.as_dataframe(), reference_data.as_dataframe()
        starts = (
            frame.rename(columns={f"weight {self.metric.policy}": "weight"}).dropna(subset="weight")
            for frame in frames
        )
        return _result(self, support(*starts))

    def display_name(self) -> str:
        return f"Effective sample size of {self.metric.policy}"
