"""The monitors as Evidently metrics, and their alerts as Evidently tests.

Evidently's own drift tests take each row as independent, but a patient's visits are not, and they
make no allowance for the many periods and monitors. So the tests are practica's.
"""

from typing import Any

from evidently import Dataset
from evidently.core.metric_types import (
    ByLabelCountCalculation,
    ByLabelCountMetric,
    MetricTest,
    MetricTestResult,
    SingleValue,
    SingleValueCalculation,
    SingleValueMetric,
    TestStatus,
)
from evidently.core.report import Context

from practica.reports.monitor_words import finding, title_of

READINGS, WHOLE = "readings", "all"


class Monitor(SingleValueMetric):
    """One row of the data set `READINGS`, which a report is given beside the decisions."""

    monitor: str
    subject: str


class MonitorValue(SingleValue):
    """A value with its status, which Evidently stores beside it."""

    status: str
    note: str


class MonitorCalculation(SingleValueCalculation[Monitor]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Any) -> Any:
        readings = context.additional_data[READINGS].as_dataframe()
        keys = zip(readings["metric"].tolist(), readings["name"].tolist(), strict=True)
        row = list(keys).index((self.metric.monitor, self.metric.subject))
        value, status, note = (readings[name].iat[row] for name in ("value", "status", "note"))
        return MonitorValue(
            display_name=self.display_name(),
            value=float(value),
            status=status,
            note=note,
            widget=[],
        )

    def display_name(self) -> str:
        subject = self.metric.subject
        return title_of(self.metric.monitor, None if subject == WHOLE else subject)


class LevelCount(ByLabelCountMetric):
    """As Evidently's UniqueValueCount, without its chart, which is slow and would not be shown."""

    column: str


class LevelCountCalculation(ByLabelCountCalculation[LevelCount]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Any) -> Any:
        before = None if reference_data is None else self._counted(reference_data)
        return self._counted(current_data), before

    def _counted(self, data: Dataset) -> Any:
        """An absent level gets no 0, since it may only be too rare to show."""
        levels = data.as_dataframe()[self.metric.column]
        counts = levels.value_counts().to_dict()
        result = self.result(counts, {level: n / len(levels) for level, n in counts.items()})
        result.widget = []
        return result

    def display_name(self) -> str:
        return f"Unique Value Count: {self.metric.column}"

    def count_label_display_name(self, label: Any) -> str:
        return f"{self.display_name()} for label {label}"

    def share_label_display_name(self, label: Any) -> str:
        return f"Unique Value Share: {self.metric.column} for label {label}"


class NoAlert(MetricTest):
    """Fails where the change is both large enough and significant with patients as the units."""

    def to_test(self) -> Any:
        return _judge

    def run(self, context: Context, metric: Any, value: MonitorValue) -> MetricTestResult:
        # Evidently's would repeat the title at the start of the description.
        return _judge(context, metric, value)


def _judge(_: Context, metric: Any, reading: MonitorValue) -> MetricTestResult:
    words = finding(metric.metric.monitor, reading.value, reading.note)
    return MetricTestResult(
        id="no_alert",
        name=reading.display_name,
        description=f"{words[0].upper()}{words[1:]}.",
        status=TestStatus.FAIL if reading.status == "alert" else TestStatus.SUCCESS,
        metric_config=metric.to_metric_config(),
        test_config={},
    )
