"""The peers' side of peers.py. It runs in their own environment, without practica.

    python peer_side.py JOB INPUT.npz

It prints one line of JSON: the CPU seconds of each part, and any results to compare.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np


def seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def offline_rl(data: Any) -> dict[str, Any]:
    d3rlpy, found = import_module("d3rlpy"), {}
    episodes = d3rlpy.dataset.MDPDataset(
        data["x"],
        data["action"],
        data["reward"],
        data["last"],
        action_space=d3rlpy.ActionSpace.DISCRETE,
    )
    shared = {
        "batch_size": 256,
        "learning_rate": 0.001,
        "gamma": 0.995,
        "target_update_interval": 50,
    }
    shared["encoder_factory"] = d3rlpy.models.VectorEncoderFactory([64, 64])
    settings = {
        "dqn": d3rlpy.algos.DQNConfig(**shared),
        "bcq": d3rlpy.algos.DiscreteBCQConfig(**shared),
        "cql": d3rlpy.algos.DiscreteCQLConfig(**shared, alpha=0.1),
    }
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    for name in map(str, data["methods"]):
        config = settings[name]
        d3rlpy.seed(0)
        config.create().fit(episodes, 5, 5, **quiet)
        model, steps = config.create(), int(data["steps"])
        found[name] = seconds(partial(model.fit, episodes, steps, steps, **quiet))
        found[f"{name} actions"] = model.predict(data["asked"]).tolist()
    if not data["evaluate"]:
        return found
    evaluator = d3rlpy.ope.DiscreteFQE(model, d3rlpy.ope.FQEConfig(**shared | {"gamma": 1.0}))
    found["fqe"] = seconds(partial(evaluator.fit, episodes, steps, steps, **quiet))
    first = data["x"][np.roll(data["last"], 1)]
    found["fqe value"] = float(evaluator.predict_value(first, model.predict(first)).mean())
    return found


def estimators(data: Any) -> dict[str, Any]:
    module = import_module("scope_rl.ope.discrete")
    names = "TrajectoryWiseImportanceSampling SelfNormalizedTIS "
    names += "PerDecisionImportanceSampling DoublyRobust"
    arguments = {
        "step_per_trajectory": int(data["stages"]),
        "action": data["action"],
        "reward": data["reward"],
        "pscore": data["behavior"],
        "evaluation_policy_action_dist": data["target"],
        "state_action_value_prediction": data["q"],
        "n_bootstrap_samples": 1000,
        "random_state": 0,
    }
    each = [
        partial(getattr(module, name)().estimate_interval, **arguments) for name in names.split()
    ]
    return {"one": sum(map(seconds, each))}


def avoiding_tree(data: Any) -> dict[str, Any]:
    tree = import_module("malearn.estimators").MADTClassifier(
        max_depth=3, alpha=1e-4, random_state=0
    )
    return {
        "tree": seconds(lambda: tree.fit(np.nan_to_num(data["x"]), data["y"], np.isnan(data["x"])))
    }


def history(data: Any) -> dict[str, Any]:
    aggregate, x = import_module("inpole.data.data").Data._aggregate_history, data["x"]
    columns = list(range(x.shape[1] - 1))
    return {
        "history": sum(
            seconds(partial(aggregate, None, x, columns, how)) for how in ("mean", "max")
        )
    }


def networks(data: Any) -> dict[str, Any]:
    """With inpole's own defaults, and no plots. Its tree is too slow to train to the end."""
    inpole, pipeline, found = import_module("inpole"), import_module("inpole.pipeline"), {}
    import_module("inpole.models.models").plot_save_stats = lambda *_, **__: None
    loaders = import_module("inpole.data.utils")
    sizes = {
        "module__input_dim": data["x"].shape[1] - 1,
        "module__output_dim": int(data["y"].max()) + 1,
    }
    for name, kind, own in (
        (
            "prototypes",
            inpole.ProSeNetClassifier,
            {"module__num_prototypes": 25, "module__encoder__output_dim": 32},
        ),
        (
            "recurrent_tree",
            inpole.RDTClassifer,
            {"max_depth": 4, "module__hidden_dim": 10, "module__prediction": "max"},
        ),
    ):
        with tempfile.TemporaryDirectory() as folder:
            settings = (
                pipeline._default_net_params | sizes | own | {"results_path": folder, "verbose": 0}
            )
            settings |= {
                f"iterator_{side}__collate_fn": loaders.pad_pack_sequences
                for side in ("train", "valid")
            }
            settings |= {"dataset": loaders.SequentialDataset, "train_split": loaders.ValidSplit(5)}
            model = kind(
                **settings,
                lr=0.01,
                batch_size=32,
                max_epochs=50 if name == "prototypes" else 3,
                monitor="loss",
                epoch_scoring="accuracy",
            )
            found[name] = seconds(partial(model.fit, data["x"], data["y"]))
            shares = model.predict_proba(data["new_x"])[
                np.arange(len(data["new_y"])), data["new_y"]
            ]
            found[f"{name} loss"] = float(-np.log(shares.clip(1e-6)).mean())
    return found


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = globals()[sys.argv[1]](dict(np.load(sys.argv[2])))
    print(json.dumps(result))
