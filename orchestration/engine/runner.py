"""Brings steps up to date, redoing each only when its fingerprint has changed."""

import hashlib
import inspect
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from practica.code import code_of, file_of
from practica.console import announce
from practica.errors import InputError
from practica.fingerprint import fingerprint
from practica.models.learners.progress import listening
from practica.orchestration.engine.cache import Cache, Stored, declares
from practica.orchestration.engine.inputs import (
    Built,
    Derived,
    Observed,
    Output,
    Service,
    inputs_in,
    replaced,
)
from practica.orchestration.engine.memory import give_back, has_grown
from practica.orchestration.engine.step import Result, Step, Working
from practica.orchestration.engine.workers import Workers
from practica.study.kind_settings import KindSettings
from practica.time_left import TimeLeft
from practica.transforms.transformation import Transformation


class Runner:
    """Fingerprints are taken once, so make a new runner for each run. `steps` come in order."""

    def __init__(
        self, steps: Iterable[Step], transformation: Transformation, folder: Path, workers: Workers
    ) -> None:
        self.steps = {step.name: step for step in steps}
        self.transformation, self.cache, self.workers = transformation, Cache(folder), workers
        self.computed: list[str] = []
        self.wanted: list[str] = []
        """The steps that this run will ask for, whose jobs may start early."""
        self._code: Callable[..., str] = cache(code_of)
        self._keys: dict[str, str] = {}
        self._results: dict[str, Stored] = {}
        self._refusals: dict[str, InputError] = {}
        self._made: dict[int, Any] = {}
        self._observed: dict[int, Any] = {}
        self._started: dict[str, tuple[Working, Any, TimeLeft]] = {}
        for step in self.steps.values():
            for read in inputs_in(step.arguments):
                if isinstance(read, Output) and not declares(self.steps[read.step], read.file):
                    raise TypeError(f"{step.name} reads {read.file}, which {read.step} lacks.")

    def tables_read(self, name: str) -> list[str]:
        built = (i for i in inputs_in(self.steps[name].arguments) if isinstance(i, Built))
        return list(dict.fromkeys(table for one in built for table in one.names))

    def steps_before(self, name: str) -> list[str]:
        outputs = (i for i in inputs_in(self.steps[name].arguments) if isinstance(i, Output))
        return list(dict.fromkeys([*(output.step for output in outputs), *self.steps[name].after]))

    def build_tables(self, names: Iterable[str]) -> None:
        self.computed += sorted(self.transformation.build(names))

    def run(self, name: str) -> Stored:
        """Bring a step and everything before it up to date."""
        if name in self._refusals:
            raise self._refusals[name]
        if name not in self._results:
            self.build_tables(self.tables_read(name))
            for earlier in self.steps_before(name):
                self.run(earlier)
            if not self.current(name):
                step = self.steps[name]
                if step.announced:
                    announce(step.description)
                try:
                    result = self._compute(step)
                except InputError as error:
                    self._refusals[name] = error
                    raise
                self._results[name] = self.cache.store(self.key(name), step, result)
                self.computed.append(name)
                self._forget_unneeded()
        return self._results[name]

    def current(self, name: str) -> Stored | None:
        """The step's result, if it is up to date. Nothing is computed."""
        unknown = name not in self._results and self._is_ready(name)
        if unknown and (stored := self.cache.find(self.key(name))):
            self._results[name] = stored
        return self._results.get(name)

    def current_steps(self) -> list[str]:
        return [name for name in self.steps if self.current(name)]

    def key(self, name: str) -> str:
        """The fingerprint of a step whose inputs are up to date, after its function's name."""
        if name not in self._keys:
            step = self.steps[name]
            found = fingerprint(self._code_of(step), replaced(step.arguments, self._identified))
            self._keys[name] = f"{step.function.__name__}-{found}"
        return self._keys[name]

    def table_files(self, steps: Iterable[str]) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for step in steps:
            for file in self.run(step).under("tables/").values():
                files.setdefault(file.stem, []).append(file)
        return files

    def tables(
        self, steps: Iterable[str], only: Container[str] | None = None
    ) -> dict[str, pd.DataFrame]:
        return {
            name: pd.concat(map(pd.read_parquet, files), ignore_index=True)
            for name, files in self.table_files(steps).items()
            if only is None or name in only
        }

    def _forget_unneeded(self) -> None:
        """A shared value may be as large as the data. Should it be wanted again, it is remade."""
        waiting = (self.steps[name] for name in self.wanted if name not in self._results)
        before = len(self._made)
        if needed := {id(one) for step in waiting for one in inputs_in(step.arguments)}:
            self._made = {key: value for key, value in self._made.items() if key in needed}
        give_back(cycles=len(self._made) < before or has_grown())

    def _is_ready(self, name: str) -> bool:
        built = set(self.tables_read(name)) <= self.transformation.current_models()
        return built and all(map(self.current, self.steps_before(name)))

    def _compute(self, step: Step) -> Result:
        if not inspect.isgeneratorfunction(step.function):
            progress = TimeLeft()
            with progress.shown():
                result = self.workers.here(partial(_heard, progress, partial(self._call, step)))
            assert isinstance(result, Result)
            return result
        self._start(step)
        for other in map(self.steps.__getitem__, self.wanted):
            room = self.workers.has_room(len(self._started))
            has_job = inspect.isgeneratorfunction(other.function)
            if room and has_job and self._is_ready(other.name) and not self.current(other.name):
                self._start(other)
        working, future, progress = self._started.pop(self.key(step.name))
        try:
            with progress.shown():
                working.send(future.result())
        except StopIteration as end:
            assert isinstance(end.value, Result)
            return end.value
        raise TypeError(f"The step {step.name} may yield only one job.")

    def _start(self, step: Step) -> None:
        if self.key(step.name) not in self._started:
            working, progress = self._call(step), TimeLeft()
            job = next(working)
            if not self.workers.remote:
                job = replace(job, work=partial(_heard, progress, job.work))
            self._started[self.key(step.name)] = working, self.workers.submit(job), progress

    def _call(self, step: Step) -> Any:
        def handed(argument: Any) -> Any:
            if isinstance(argument, Service) and argument.name == "scratch":
                return self.cache.scratch(self.key(step.name))
            return self._loaded(argument)

        return step.function(**replaced(step.arguments, handed))

    def _loaded(self, argument: Any) -> Any:
        match argument:
            case Built(names):
                return self.transformation.built_tables(*names)
            case Output(step, file):
                return self._results[step].read(file)
            case Derived(function, arguments) | Observed(function, arguments):
                values = self._made if isinstance(argument, Derived) else self._observed
                if id(argument) not in values:
                    values[id(argument)] = function(**replaced(arguments, self._loaded))
                return values[id(argument)]
            case Service("workers"):
                return self.workers
        return argument

    def _code_of(self, step: Step) -> str:
        """With that of the kinds among its settings, and of the steps whose objects it reads."""
        files = {file_of(step.function), *step.code}

        def collect(argument: Any) -> None:
            if isinstance(argument, KindSettings):
                files.add(file_of(argument.implementation))
            elif isinstance(argument, Derived):
                files.add(file_of(argument.function))
                replaced(argument.arguments, collect)

        replaced(step.arguments, collect)
        return self._code(*sorted(files))

    def _identified(self, argument: Any) -> Any:
        """What stands for an argument in a fingerprint."""
        match argument:
            case Built(names):
                return {name: self.transformation.content_fingerprint(name) for name in names}
            case Output(step, file):
                # A saved model is the same text under new code, and may then predict otherwise.
                return self._results[step].digests.get(file), self._code_of(self.steps[step])
            case Derived(function, arguments):
                return function.__name__, replaced(arguments, self._identified)
            case Observed():
                return replaced(self._loaded(argument), self._identified)
            case Service():
                return None
            case bytes():
                return hashlib.sha256(argument).hexdigest()
        return argument


def _heard(progress: TimeLeft, work: Callable[[], Any]) -> Any:
    progress(0)
    with listening(progress):
        return work()
