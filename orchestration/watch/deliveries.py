"""Whether the source files have finished arriving, are recent, and are whole."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from practica.errors import PracticaError
from practica.fingerprint import file_signature, fingerprint
from practica.study.study import Study
from practica.transforms.databases.watch import files_on_disk, server_state
from practica.transforms.row_counts import count_rows
from practica.transforms.source_plans import plan_source
from practica.transforms.transformation import Transformation

SCHEDULED_MAX_AGE_DAYS = 60


def source_files(study: Study) -> list[Path]:
    return files_on_disk(plan_source(study.extraction))


def arrival_signature(study: Study) -> str | None:
    """Changes when the source does. None while any of it is absent."""
    try:
        plan = plan_source(study.extraction)
        files = {str(file): file_signature(file) for file in files_on_disk(plan)}
        return server_state(plan) or fingerprint(files)
    except OSError, PracticaError:
        return None


@dataclass(frozen=True)
class Arrival:
    """The source as it was last seen. Only our own clock is used, since a share's may be off."""

    signature: str | None = None
    since: float = 0
    handled: bool = False

    def seeing(self, signature: str | None) -> Arrival:
        return self if signature == self.signature else Arrival(signature, time.time())

    def has_settled(self, seconds: float) -> bool:
        return self.signature is not None and time.time() - self.since >= seconds


@dataclass(frozen=True)
class Newest:
    """The newest decision or, where the dates are not real, the newest file."""

    subject: str
    time: str

    @classmethod
    def of(cls, study: Study, transformation: Transformation) -> Newest:
        newest = transformation.query(
            "select max(calendar_time) from decisions where calendar_time < current_date + 2"
        ).iloc[0, 0]
        if pd.notna(newest) and not transformation.plan.traits.shifted_dates:
            return cls("decision", str(newest))
        written = max((file.stat().st_mtime for file in source_files(study)), default=time.time())
        return cls("source file", str(pd.Timestamp.fromtimestamp(written)))

    def staleness(self, study: Study) -> str | None:
        """What is wrong, if it is older than the study allows."""
        age, limit = (pd.Timestamp.now() - pd.Timestamp(self.time)).days, max_age_days(study)
        if limit is None or age <= limit:
            return None
        return f"The newest {self.subject} is {age:,} days old, and the limit is {limit}."


def max_age_days(study: Study) -> int | None:
    return study.checks.max_age_days or (SCHEDULED_MAX_AGE_DAYS if study.schedule else None)


def staleness(study: Study, transformation: Transformation) -> str | None:
    return Newest.of(study, transformation).staleness(study) if max_age_days(study) else None


def source_rows(transformation: Transformation) -> list[dict[str, Any]]:
    """The rows read from each table."""
    staged = transformation.tables.values()
    return [row for table in staged for row in count_rows(table, transformation.stage(table.name))]
