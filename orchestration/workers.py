"""Runs jobs on threads of this process, or on the workers of a Dask cluster."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from joblib import cpu_count

from practica.console import announce
from practica.errors import InputError
from practica.operation_settings import Workers as WorkerSettings
from practica.orchestration.steps.step import Job

CONNECT_SECONDS = 30


class Workers:
    """Nothing is started until the first job. A future's `result` gives what its job returned."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings, self._open, self._warned = settings, ExitStack(), False
        self.remote = bool(settings.scheduler or settings.processes)

    def submit(self, job: Job) -> Any:
        from practica.models.parallel import run_alone

        work = partial(run_alone, job.work, job.gpu)
        if not self.remote:
            return self._threads.submit(work)
        # A task that asks for a resource which no worker has would wait for ever.
        tagged = job.gpu and any(w["resources"].get("GPU") for w in self._workers())
        if job.gpu and not tagged and not self._warned:
            announce("No worker has the resource GPU, so networks train on any worker.")
            self._warned = True
        # The data travels inside the task, so the scheduler can rerun it if a worker dies.
        return self._client.submit(work, pure=False, resources={"GPU": 1} if tagged else None)

    def results(self, jobs: Iterable[Job]) -> Iterator[Any]:
        """In order. Only a few jobs are made ahead, since each holds its data."""
        running: list[Any] = []
        for job in jobs:
            running.append(self.submit(job))
            if len(running) > self.size:
                yield running.pop(0).result()
        for future in running:
            yield future.result()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return self.results(Job(partial(function, item)) for item in items)

    @property
    def size(self) -> int:
        if self.remote:
            return sum(worker["nthreads"] for worker in self._workers())
        return self.settings.threads or int(cpu_count())

    def close(self) -> None:
        self._open.close()
        for started in ("_threads", "_client"):
            vars(self).pop(started, None)

    def _workers(self) -> list[dict[str, Any]]:
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        pool = ThreadPoolExecutor(self.size)
        self._open.callback(pool.shutdown, wait=False, cancel_futures=True)
        return pool

    @cached_property
    def _client(self) -> Any:
        import dask
        from distributed import Client, LocalCluster, Security

        settings, enter = self.settings, self._open.enter_context
        quiet: dict[str, Any] = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        quiet |= {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
        enter(dask.config.set(quiet))
        if settings.processes:
            cluster = LocalCluster(
                n_workers=settings.processes,
                threads_per_worker=1,
                host="127.0.0.1",
                # Throwaway certificates keep this machine's other users out.
                security=Security.temporary(),
                protocol="tls",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                local_directory=enter(tempfile.TemporaryDirectory()),
                memory_limit=0,
                silence_logs=50,
            )
            return enter(Client(enter(cluster), set_as_default=False))
        try:
            tls = settings.tls and Security(
                tls_ca_file=str(settings.tls.ca_file),
                tls_client_cert=str(settings.tls.certificate),
                tls_client_key=str(settings.tls.key),
                require_encryption=True,
            )
            client = enter(
                Client(
                    settings.scheduler, security=tls, timeout=CONNECT_SECONDS, set_as_default=False
                )
            )
            client.wait_for_workers(1, CONNECT_SECONDS)
        except OSError as error:
            raise InputError(
                f"Cannot reach a worker through {settings.scheduler}: {error}"
            ) from error
        return client
