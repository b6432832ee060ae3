"""Where a study's work runs, and when it runs unattended."""

from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, model_validator

from practica.durations import DURATION
from practica.errors import suggest
from practica.study.cron import check_cron
from practica.study.settings import DataPath, Settings


class Tls(Settings):
    """The files that prove the cluster and this client to each other."""

    ca_file: DataPath
    certificate: DataPath
    key: DataPath


class Workers(Settings):
    """By default, work runs on threads of the run's own process, one per core."""

    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    processes: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Start a private Dask cluster of this size on this machine instead."""
    scheduler: Annotated[str, Field(pattern=r"^(tcp|tls)://\S+$")] | None = None
    """Or use this Dask scheduler. Features and outcomes, without ids, are sent to its workers."""
    tls: Tls | None = None
    """Needed for any scheduler that is not on this machine."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d{1,2})?)$")] = "auto"
    """Where networks train: `cpu`, `cuda`, `cuda:1`, or with `auto` a GPU for the large ones."""
    memory_gb: Annotated[float, Field(gt=0)] | None = None
    """A study that is expected to need more is refused. By default, what the machine has."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(map(bool, (self.threads, self.processes, self.scheduler))) > 1:
            raise ValueError("give only one of threads, processes and scheduler")
        address = self.scheduler or "tcp://127.0.0.1:"
        if address.startswith("tls") != bool(self.tls):
            raise ValueError("a tls:// scheduler and the tls files go together")
        if not address.startswith(("tls", "tcp://127.0.0.1:", "tcp://localhost:", "tcp://[::1]:")):
            raise ValueError("patient data goes to another machine only by tls://")
        return self


class Schedule(Settings):
    """What `practica ui` does unasked. A cron expression alone, as text, is enough."""

    cron: str | None = None
    """When to retrain, such as `"0 3 1 * *"` for 03:00 on the first of each month."""
    timezone: str = "UTC"
    on_new_files: Literal["retrain", "evaluate", "wait"] = "retrain"
    """`evaluate` keeps the models and policies, and evaluates and monitors them on the new data."""
    settle_seconds: Annotated[int, Field(ge=1)] = 300
    """How long changed files must lie still before they count as arrived."""
    retrain_on_drift: bool = True
    """Retrain when a run that kept its models finds drift in the latest period."""
    late_after: str | None = None
    """Say so when no new export has been published for this long, such as `35 days`."""
    retry_seconds: Annotated[int, Field(ge=1)] = 60
    """The wait before a failed run is tried again. It doubles each time, up to six hours."""

    @property
    def poll_seconds(self) -> int:
        return min(max(self.settle_seconds // 2, 5), 30)

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if self.timezone not in available_timezones():
            hint = suggest(self.timezone, sorted(available_timezones()))
            raise ValueError(f"there is no time zone '{self.timezone}'. {hint}")
        if self.cron is not None:
            check_cron(self.cron)
        if self.late_after is not None and not DURATION.fullmatch(self.late_after):
            raise ValueError("late_after needs a number and a unit, such as 35 days or 12h")
        return self
