"""CPU seconds on one thread, ours beside each peer's, on the same seeded data.

    python benchmarks/peers.py [JOB ...]

PEER_PYTHON names an interpreter that has d3rlpy, SCOPE-RL, inpole and malearn, and listdtr is
looked for through Rscript. A peer that is absent is reported as such. Imports are not timed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from calibration import markdown
from history import NAMES, visits
from peer_side import seconds
from trees import sample

from practica import models
from practica.features.history import history_features
from practica.models.behavior.scores import log_loss_terms
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder, Scaling
from practica.models.endpoints.question import follow_up_of
from practica.models.evaluation.fitted_q import CrossFittedQ
from practica.models.evaluation.q_providers import Network
from practica.models.evaluation.transitions import Targets, Transitions
from practica.models.learners.parallel import run_alone
from practica.models.policies.shares import Shares
from practica.models.simulators.list_scenarios import SCENARIOS
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.tabular import small_process
from practica.study.study import Study
from practica.transforms.transformation import Transformation

SEED, FOLDS, STEPS, PATIENCE = 2027, 3, 1500, 400
ONE_THREAD = os.environ | dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
Row = tuple[str, str, float, float, str]  # The job, the peer, both times, and a note.


def peer(job: str, **arrays: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "input.npz"), **arrays)
        script = Path(__file__).resolve().with_name("peer_side.py")
        return _answer(
            [os.environ.get("PEER_PYTHON", sys.executable), script, job, "input.npz"], folder
        )


def in_r(call: str, **tables: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(folder, f"{name}.csv"), index=False)
        reading = "".join(f"{name} <- read.csv('{name}.csv'); " for name in tables)
        timing = f"seconds <- sum(system.time({call})[1:2])"
        code = f"library(listdtr); {reading}{timing}; cat('{{\"r\":', seconds, '}}')"
        return float(_answer(["Rscript", "-e", code], folder).get("r", np.nan))


def _answer(command: list[Any], folder: str) -> dict[str, Any]:
    if not shutil.which(command[0]):
        print(f"{command[0]} is absent, so its peer is not timed.", file=sys.stderr)
        return {}
    try:
        done = subprocess.run(
            command, cwd=folder, env=ONE_THREAD, capture_output=True, text=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        print(f"The peer was stopped after {PATIENCE} s.", file=sys.stderr)
        return {}
    if done.returncode:
        print(f"The peer is absent or failed: {done.stderr[-600:]}", file=sys.stderr)
        return {}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def with_d3rlpy(seed: int, methods: Sequence[str], evaluate: bool) -> tuple[Any, ...]:
    """A small process, its episodes, each of its states, and what the peer makes of them."""
    process = small_process(seed)
    episodes, states = process.episodes(2000, seed), process.features.assign(stage=1)
    scale, last = Scaling(episodes.states), episodes.layout.is_last
    data = {"action": episodes.action, "reward": episodes.reward, "last": last}
    job = {"steps": STEPS, "methods": methods, "evaluate": evaluate}
    theirs = peer("offline_rl", x=scale(episodes.states), asked=scale(states), **data, **job)
    return process, episodes, states, theirs


def value(process: Any, actions: Any) -> float:
    return float(process.true_value(lambda _: np.eye(3)[actions]))


def offline_rl() -> Iterator[Row]:
    """Ten small processes. Quality is the share of the way from practice to the optimum."""
    methods, results = ("dqn", "bcq", "cql"), []
    for seed in range(3001, 3011):
        process, episodes, states, theirs = with_d3rlpy(seed, methods, evaluate=False)
        usual, optimum = process.true_value(), value(process, process.optimal_actions())
        for method in methods:
            models.DeepQ(method, 50).fit(episodes)
            ours = models.DeepQ(method, STEPS)
            times = seconds(partial(ours.fit, episodes)), theirs.get(method, np.nan)
            values = (
                value(process, ours(states).argmax(axis=1)),
                value(process, theirs[f"{method} actions"]) if theirs else np.nan,
            )
            results.append([*times, *(np.array(values) - usual) / (optimum - usual)])
    for method, rows in zip(methods, np.reshape(results, (-1, 3, 4)).swapaxes(0, 1), strict=True):
        mean, worst = rows.mean(axis=0), rows.min(axis=0)
        note = f"{mean[2]:.1%} of the possible gain, against {mean[3]:.1%}"
        note += f"; at worst {worst[2]:.1%} against {worst[3]:.1%}"
        yield f"{method.upper()}, {STEPS:,} steps", "d3rlpy", mean[0], mean[1], note


def neural_evaluation() -> Iterator[Row]:
    """Six small processes, in each of which both sides evaluate the peer's CQL policy."""
    evaluations = []
    for seed in range(SEED, SEED + 6):
        process, episodes, states, theirs = with_d3rlpy(seed, ["cql"], evaluate=True)
        actions = theirs.get("cql actions", process.optimal_actions())
        models.DeepQ("cql", 50).fit(episodes)  # torch's first steps load more of it.
        time, estimate = neural_fqe(episodes, np.eye(3)[actions], states["state"])
        estimates = np.array([estimate, theirs.get("fqe value", np.nan)])
        errors = np.abs(estimates - value(process, actions))
        evaluations.append([time, FOLDS * theirs.get("fqe", np.nan), *errors])
    ours, theirs, *errors = np.mean(evaluations, axis=0)
    note = f"mean error {errors[0]:.2f} against {errors[1]:.2f}; one of its fits, times {FOLDS}"
    yield f"Neural FQE, {STEPS:,} steps, {FOLDS} folds", "d3rlpy", ours, theirs, note


def neural_fqe(episodes: Any, by_state: Any, names: pd.Series) -> tuple[float, float]:
    """The time, and the estimate of the policy's value."""
    follow_up = follow_up_of(episodes, models.Return(horizon=episodes.layout.n_stages))
    matrix = Encoder.fit(episodes.states).transform(episodes.states)
    data = Transitions(follow_up, Columns.beside(matrix), episodes.action, 3, episodes.row_patient)
    target, found = by_state[pd.Index(names).get_indexer(episodes.states["state"])], []
    q = CrossFittedQ(data, data.patient % FOLDS, Network)
    time = seconds(lambda: found.extend(q.residuals(Targets([Shares.of(target)]))))
    return time, found[0].start.mean()


def estimators() -> Iterator[Row]:
    for n, stages in ((5000, 20), (100_000, 20)):
        rng, rows = np.random.default_rng(SEED), np.arange(n * stages)
        action, reward, q = (
            rng.integers(4, size=len(rows)),
            rng.normal(size=len(rows)),
            rng.normal(size=(len(rows), 4)),
        )
        target, behavior = rng.dirichlet([50] * 4, len(rows)), np.full(len(rows), 0.25)
        theirs = peer(
            "estimators",
            stages=stages,
            action=action,
            reward=reward,
            behavior=behavior,
            target=target,
            q=q,
        )
        columns = target[rows, action], q[rows, action], (target * q).sum(axis=1)
        models.importance_sampling([0], [0], [1], [1])
        for count in (1, 12):
            taken, q_taken, v = (np.tile(column, (count, 1)).T for column in columns)
            ours = partial(
                models.importance_sampling,
                rows // stages,
                reward,
                taken,
                behavior,
                q=q_taken,
                v=v,
                wpdis=False,
            )
            job = f"IS, WIS, PDIS and DR, {n:,} episodes" + ", 12 policies" * (count > 1)
            note = "the peer's time for one, times 12" if count > 1 else ""
            yield job, "SCOPE-RL", seconds(ours), count * theirs.get("one", np.nan), note


def avoiding_tree() -> Iterator[Row]:
    x, y = sample(10_000, SEED)
    ours = models.MATreeClassifier(3, 1e-4).fit(x, y)
    theirs = peer("avoiding_tree", x=x, y=y.astype(int)).get("tree", np.nan)
    yield "MA tree, 10,000 x 40", "malearn", seconds(partial(ours.fit, x, y)), theirs, ""


def history() -> Iterator[Row]:
    """The table history_features, by dbt's compiled SQL. inpole makes only its means and maxima."""
    with tempfile.TemporaryDirectory() as folder:
        visits(10).to_csv(Path(folder, "v.csv"), index=False)
        source = {
            "kind": "visits",
            "path": f"{folder}/v.csv",
            "patient": "episode_id",
            "time": "stage",
        }
        study = Study.model_validate(
            {"name": "b", "source": source | {"action": "action", "covariates": NAMES}}
        )
        built = Transformation(study.extraction, Path(folder, "work"))
        built.build(["history_features"])
        small = visits(200)
        theirs = peer("history", x=small[[*NAMES, "episode_id"]].to_numpy()).get("history", np.nan)
        ours = seconds(partial(history_features, small, built.project))
    yield "History features, 2,600 x 45", "inpole", ours, theirs, "ours adds lags and times"


def networks() -> Iterator[Row]:
    simulator = RheumatoidArthritis()
    old, new = simulator.episodes(1000, SEED), simulator.episodes(2000, SEED + 1)
    scale = Scaling(old.states)
    x, new_x = (np.column_stack([scale(e.states), e.layout.episode]) for e in (old, new))
    theirs = peer("networks", x=x, y=old.action, new_x=new_x, new_y=new.action)
    models.MLP(1, 1).fit(x[:9], old.action[:9])
    for name, model in (
        ("prototypes", models.PrototypeNetwork(25, True)),
        ("recurrent_tree", models.RecurrentTree(4)),
    ):
        time = seconds(partial(model.fit, old.states, old.action))
        loss = log_loss_terms(model.predict_proba(new.states), new.action).mean()
        note = f"test log loss {loss:.3f} against {theirs.get(f'{name} loss', np.nan):.3f}"
        yield f"{name}, {len(x):,} rows", "inpole", time, theirs.get(name, np.nan), note


def decision_lists() -> Iterator[Row]:
    models.ListRegime().fit(SCENARIOS["III"].sample(400, 0)[0])
    for name, scenario in SCENARIOS.items():
        episodes = scenario.sample(400, SEED)[0]
        stages, x, first_known = episodes.layout.n_stages, {}, []
        for stage, rows in enumerate(episodes.layout.by_stage, 1):
            for column, values in episodes.states.iloc[rows].items():
                if (
                    values.notna().all()
                    and (column[0] in "sb" or stage == 1)
                    and "lag" not in column
                    and column != "stage"
                ):
                    x[f"{column}_{stage}"] = values.to_numpy()
                    first_known.append(stage)
        tables = {
            "y": episodes.reward.reshape(-1, stages),
            "a": episodes.action.reshape(-1, stages),
        }
        call = "listdtr(y, as.data.frame(lapply(a, factor)), x, s[[1]])"
        ours = seconds(partial(models.ListRegime().fit, episodes))
        yield (
            f"Whole list fit, scenario {name}, n = 400",
            "listdtr",
            ours,
            in_r(call, x=x, s=first_known, **tables),
            "",
        )
    for n, width in ((400, 50), (2000, 10), (10_000, 10)):
        rng = np.random.default_rng(SEED)
        features = rng.normal(size=(n, width))
        scores = np.column_stack(
            [features[:, 0] * 0, features[:, 0] + features[:, 1] ** 2 - 1, features[:, 2]]
        )
        regrets = scores.max(axis=1, keepdims=True) - scores
        theirs = in_r("build.rule.cv(as.matrix(x), as.matrix(y))", x=features, y=regrets)
        ours = seconds(partial(models.DecisionList(n_jobs=1).fit, features, scores))
        yield f"Tuned list search, {n:,} x {width}", "listdtr", ours, theirs, ""


JOBS = [offline_rl, neural_evaluation, estimators, avoiding_tree, history, networks, decision_lists]

if __name__ == "__main__":
    found = []
    for job in (job for job in JOBS if job.__name__ in (sys.argv[1:] or [job.__name__])):
        for name, other, ours, theirs, note in run_alone(lambda job=job: list(job()), True):
            found.append({"job": name, "peer": other, "ours, s": ours, "peer, s": theirs})
            found[-1] |= {"times as fast": theirs / ours, "note": note}
    print(markdown(pd.DataFrame(found).set_index("job")))
