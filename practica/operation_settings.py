"""Where a study's work runs, and when it runs unattended."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from practica.settings import DataPath, Settings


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
