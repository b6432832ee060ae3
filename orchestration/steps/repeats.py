"""Repeating the split, the fits and the evaluation. An interrupted run keeps what it finished."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from practica.console import announce
from practica.errors import InputError
from practica.features.store import FeatureStore, state_columns
from practica.orchestration.engine.inputs import Derived, Output, Service
from practica.orchestration.engine.step import Result, Step
from practica.orchestration.engine.workers import Workers
from practica.orchestration.steps.behavior import supplied_to
from practica.orchestration.steps.evaluation import evaluator_of
from practica.orchestration.steps.experience import experience_of
from practica.orchestration.steps.labels import named, numbered
from practica.orchestration.steps.recipes import recipe_of
from practica.orchestration.steps.shared import Shared
from practica.workspace import write_atomically

if TYPE_CHECKING:
    from practica.models.policies.experiment import Experiment

SPLITS, REPEATS, VALUES = "split_estimates", "repeated_splits", "values.parquet"
BATCHED_CELLS = 250_000_000  # Features of all the networks that train as one: a gigabyte.


def repeat_steps(shared: Shared) -> list[Step]:
    study = shared.study
    if not study.repeats:
        return []
    if not shared.has_outcome:
        raise InputError("repeats needs an endpoint, or a source with a reward.")
    policies = numbered(study.policies)
    numbers = {policy.name: number for number, policy in policies.items()}
    experiment = {
        "adoption": {number: policy.adoption for number, policy in policies.items()},
        "toward": {number: numbers[p.leans_on] for number, p in policies.items() if p.leans_on},
        "data": experience_of(shared),
        "recipes": numbered(recipe_of(policy.for_repeats(), shared) for policy in study.policies),
        "models": [[model, supplied_to(model, study)] for model in study.behavior_models],
        "evaluator": evaluator_of(shared),
        "development_share": study.development_share,
        "store": shared.store,
    }
    arguments = {"experiment": Derived(_experiment, experiment), "repeats": study.repeats}
    arguments |= {"workers": Service("workers"), "kept": Service("scratch")}
    about = f"Repeating the study on {study.repeats} splits"
    labels = {"values": Output(SPLITS, VALUES), "policies": [p.name for p in study.policies]}
    return [
        Step(SPLITS, "evaluation", about, repeat_study, arguments, files=(VALUES,)),
        Step(
            REPEATS,
            "evaluation",
            "Summarising the splits",
            summarise_splits,
            labels,
            ("repeat_values", "repeat_summary"),
            announced=False,
        ),
    ]


def _experiment(models: list[Any], store: FeatureStore, **others: Any) -> Experiment:
    from practica.models.policies.experiment import Experiment

    if store.patient.max() < 1:
        raise InputError("repeats needs more than one patient.")
    behavior = {
        model.kind: (model.build(supplied), state_columns(store.catalogue, model.state))
        for model, supplied in models
    }
    return Experiment(behavior=behavior, **others)


def repeat_study(experiment: Experiment, repeats: int, workers: Workers, kept: Path) -> Result:
    from practica.models.learners.progress import counted
    from practica.models.saving import from_json, to_json

    numbers = range(1, repeats + 1)

    def network_file(name: str, repeat: int) -> Path:
        return kept / f"network-{experiment.networks.index(name)}-{repeat}.json"

    size = max(BATCHED_CELLS // experiment.data.episodes.states.size, 1)
    groups = [numbers[i : i + size] for i in range(0, len(numbers), size)]
    batches = [
        (n, g)
        for n, g in product(experiment.networks, groups)
        if not network_file(n, g[-1]).exists()
    ]
    networks = workers.map(partial(_starred, experiment.train_together), batches, gpu=True)
    for (name, group), trained in zip(batches, networks, strict=True):
        announce(f"  trained {len(group)} networks for policy {name}")
        for repeat, derived in zip(group, trained, strict=True):
            write_atomically(network_file(name, repeat), to_json(derived).encode())

    files = {repeat: kept / f"{repeat}.parquet" for repeat in numbers}
    pending = [repeat for repeat, file in files.items() if not file.exists()]

    def evaluations() -> Iterator[tuple[int, dict[str, Any]]]:
        for repeat in pending:
            ready: dict[str, Any] = {
                name: from_json(network_file(name, repeat).read_text())
                for name in experiment.networks
            }
            yield repeat, ready

    tables = workers.map(partial(_starred, experiment.run), evaluations())
    for repeat, table in zip(pending, counted(tables, len(pending)), strict=True):
        write_atomically(files[repeat], table.to_parquet(index=False))
        announce(f"  split {repeat} of {len(numbers)}")
    values = pd.concat(map(pd.read_parquet, files.values()), ignore_index=True)
    metadata = {"repeats": repeats, "resumed": repeats - len(pending)}
    return Result(files={VALUES: values}, metadata=metadata)


def _starred(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


def summarise_splits(values: pd.DataFrame, policies: list[str]) -> Result:
    from practica.models.policies.experiment import summarise_repeats

    values = named(values, policy=policies)
    return Result({"repeat_values": values, "repeat_summary": summarise_repeats(values)})
