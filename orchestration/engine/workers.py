"""Runs jobs on threads of this process, or on the workers of a Dask cluster."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from joblib import cpu_count

from practica.console import announce
from practica.errors import UnavailableError
from practica.models.learners.devices import run_on
from practica.orchestration.engine.memory import give_back, is_crowded
from practica.orchestration.engine.step import Job
from practica.study.operations import Workers as WorkerSettings

CONNECT_SECONDS, POLL_SECONDS = 60, 2


class Workers:
    """Nothing is started until the first job. A future's `result` gives what its job returned."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings, self._open, self._said = settings, ExitStack(), set[str]()
        self.remote = bool(settings.scheduler or settings.processes)

    def submit(self, job: Job, *placed: Any) -> Any:
        """The job's work is called with the values that were `placed` on the cluster."""
        from practica.models.learners.parallel import run_alone

        if not self.remote:
            return self._threads.submit(self._sharing, partial(run_alone, job.work, job.gpu))
        device = self.settings.device
        task = partial(_on_worker, device, job.work, job.gpu), *placed
        return _Remote(self, task, job.gpu and device != "cpu")

    def here(self, work: Callable[[], Any]) -> Any:
        """Do it in this thread, with its networks on the study's device."""
        result, message = run_on(self.settings.device, work)
        give_back()
        self.say_once(message)
        return result

    def say_once(self, message: str | None) -> None:
        if message and message not in self._said:
            self._said.add(message)
            announce(message)

    def _sharing(self, work: Callable[[], Any]) -> Any:
        """A job's pieces get threads of their own, so that the last job leaves no core idle."""
        with self.spreading():
            return self.here(work)

    def alongside(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`map` on threads of this process, wherever the jobs run."""
        from practica.models.learners.parallel import run_alone

        return self._helpers.map(
            lambda item: self.here(partial(run_alone, partial(function, item), False)), items
        )

    @contextmanager
    def spreading(self) -> Iterator[None]:
        """Within it, the independent pieces of this thread's work go to the workers."""
        from practica.models.learners.parallel import running_on

        with running_on(self.map if self.remote else self.alongside, self.alongside):
            yield

    def send(self, task: tuple[Any, ...], gpu: bool) -> tuple[Any, bool]:
        """A Dask future, and whether it waits for a GPU worker."""
        tagged = gpu and self.has_gpu()
        if gpu and not tagged:
            self.say_once("No worker has the resource GPU, so networks train on any worker.")
        # The data travels inside the task, so the scheduler can rerun it if a worker dies.
        return self._client.submit(
            *task, pure=False, resources={"GPU": 1} if tagged else None
        ), tagged

    def has_gpu(self) -> bool:
        return any(worker["resources"].get("GPU") for worker in self._workers())

    def map(
        self, function: Callable[[Any], Any], items: Iterable[Any], gpu: bool = False
    ) -> Iterator[Any]:
        """In order. The data should be in the `function`, which each worker gets only once."""
        placed: list[Any] = []
        running: list[Any] = []
        for item in items:
            if self.remote and not placed:
                placed = [self._client.submit(partial(_itself, function), pure=False)]
            work = partial(_applied, item) if placed else partial(function, item)
            running.append(self.submit(Job(work, gpu), *placed))
            if not self.has_room(len(running)):
                yield running.pop(0).result()
        for future in running:
            yield future.result()

    def has_room(self, started: int) -> bool:
        """For another job. Only a few are made ahead, since each holds its data."""
        return started <= self.size and (self.remote or not is_crowded())

    @property
    def size(self) -> int:
        if self.remote:
            return sum(worker["nthreads"] for worker in self._workers())
        return self.cores

    @property
    def cores(self) -> int:
        return self.settings.threads or int(cpu_count())

    def close(self) -> None:
        self._open.close()
        for started in ("_threads", "_helpers", "_client"):
            vars(self).pop(started, None)

    def _workers(self) -> list[dict[str, Any]]:
        try:
            self._client.wait_for_workers(1, CONNECT_SECONDS)
        except OSError as error:
            raise UnavailableError(
                f"The cluster has had no worker for {CONNECT_SECONDS} s."
            ) from error
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return self._pool()

    @cached_property
    def _helpers(self) -> ThreadPoolExecutor:
        return self._pool()

    def _pool(self) -> ThreadPoolExecutor:
        pool = ThreadPoolExecutor(self.cores)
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
        except OSError as error:
            raise UnavailableError(f"Cannot reach {settings.scheduler}: {error}") from error
        return client


def _on_worker(device: str, work: Callable[..., Any], gpu: bool, *placed: Any) -> Any:
    from practica.models.learners.parallel import run_alone

    found = run_on(device, partial(run_alone, partial(work, *placed), gpu))
    give_back()
    return found


def _itself(value: Any) -> Any:
    return value


def _applied(item: Any, function: Callable[[Any], Any]) -> Any:
    return function(item)


class _Remote:
    """Dask waits for ever for a resource that no worker has, so this keeps an eye on them."""

    def __init__(self, workers: Workers, task: tuple[Any, ...], gpu: bool) -> None:
        self.workers, self.task = workers, task
        self.future, self.tagged = workers.send(task, gpu)

    def result(self) -> Any:
        result, message = self._awaited()
        self.workers.say_once(message)
        return result

    def _awaited(self) -> Any:
        while True:
            try:
                return self.future.result(POLL_SECONDS)
            except TimeoutError:
                if self.future.done():
                    # It was only slow to arrive, or the job itself raised this.
                    return self.future.result()
                if not self.workers.has_gpu() and self.tagged:
                    self.future.cancel()
                    self.future, self.tagged = self.workers.send(self.task, gpu=True)
