"""Dagster's own event log, kept open for one run on the command line.

Dagster opens the file, compiles its SQL and writes through to the disk for each of a run's
hundreds of events, which takes as long as a small study's models.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS


def instance_in(home: Path) -> dg.DagsterInstance:
    folder = {"base_dir": str(home / "history" / "runs")}
    storage = {"module": __name__, "class": OpenEventLog.__name__, "config": folder}
    reference = InstanceRef.from_dir(str(home), overrides={"event_log_storage": storage})
    return dg.DagsterInstance.from_ref(reference)


class OpenEventLog(SqliteEventLogStorage):
    def __init__(self, **settings: Any) -> None:
        self._open: dict[str, sqlalchemy.Connection] = {}
        super().__init__(**settings)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._initialized_dbs:
            with super()._connect(shard):
                pass  # It makes the tables.
        with self._db_lock:
            if shard not in self._open:
                self._open[shard] = self._opened(shard)
            with self._open[shard].begin():
                yield self._open[shard]

    def _opened(self, shard: str) -> sqlalchemy.Connection:
        connection = sqlalchemy.create_engine(
            self.conn_string_for_shard(shard),
            poolclass=sqlalchemy.NullPool,
            connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "check_same_thread": False},
        ).connect()
        # A power cut can then lose the last events, but cannot damage the file.
        connection.exec_driver_sql("pragma synchronous = normal")
        connection.commit()
        return connection

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # The UI follows a run by watching this file, and new events are in the one beside it.
        os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        super().dispose()
        with self._db_lock:
            while self._open:
                self._open.popitem()[1].close()
