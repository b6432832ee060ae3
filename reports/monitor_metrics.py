"""A monitor as an Evidently metric."""

from typing import Any

from evidently import Dataset
from evidently.core.metric_types import SingleValue, SingleValueCalculation, SingleValueMetric
from evidently.core.report import Context


class Monitor(SingleValueMetric):
    """One row of the data set, which holds a period's readings."""

    monitor: str
    subject: str


class MonitorValue(SingleValue):
    """A value with its status, which Evidently stores beside it."""

    status: str
    note: str


class MonitorCalculation(SingleValueCalculation[Monitor]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Any) -> Any:
        readings = current_data.as_dataframe()
        own = (readings["metric"] == self.metric.monitor) & (
            readings["name"] == self.metric.subject
        )
        (reading,) = readings[own].itertuples()
        plain = self.result(reading.value)
        name = plain.display_name + f" (ALERT: {reading.note})" * (reading.status == "alert")
        result = MonitorValue(
            display_name=name, value=reading.value, status=reading.status, note=reading.note
        )
        result.metric_value_location = plain.metric_value_location
        return result

    def display_name(self) -> str:
        return f"{self.metric.monitor}: {self.metric.subject}".removesuffix(": all")
