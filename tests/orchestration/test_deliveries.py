"""A registry that grows by a month at a time: alerts, versions, pins and looks."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from practica.errors import InputError
from practica.models import CalibratedTree
from practica.models.behavior.assessment import Assessment
from practica.models.behavior.promotion import Incumbent, promote
from practica.models.data.layout import Layout
from practica.models.evaluation.inference import error_share
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry.publish import publish
from practica.orchestration.run import pin_policy
from practica.orchestration.serving.query import query
from practica.workspace import Workspace
from support import VISITS, monthly_visits, table, write_study

pytestmark = pytest.mark.slow

POLICIES = [
    {"name": "B first", "kind": "rule", "sql": "case when stage = 1 then 'B' end"},
    {"name": "common", "kind": "most_common", "k": 2},
]


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """Twelve deliveries. From September, B is hardly ever started."""
    folder, posts = tmp_path_factory.mktemp("year"), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts[-1].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"policies": POLICIES, "period": "month", "behavior_models": ["tree"]}
        study = write_study(
            folder,
            VISITS | {"reward": "relief", "end_reason": "'end_of_data'"},
            **settings,
            horizon=3,
            webhook=f"http://127.0.0.1:{server.server_port}",
        )
        workspace, visits = Workspace.create(folder / "out"), monthly_visits(0, shift_from=9)
        workspace.remember("test", study, None)
        for month in range(1, 13):
            visits[visits["date"].dt.month <= month].to_csv(folder / "visits.csv", index=False)
            posts.append([])
            pipeline = Pipeline.open(folder / "out")
            with closing(pipeline.workers):
                pipeline.run("monitoring")
                publish(pipeline)
        server.shutdown()
    return folder / "out", posts


def test_a_shift_and_the_fall_in_support_are_flagged_in_their_first_month(year):
    _, posts = year
    assert posts[:8] == [[]] * 8
    (september,) = posts[8]
    found = {(a["metric"], a["policy"], a["period_start"][:10]) for a in september["alerts"]}
    expected = [("treatment_drift", None), ("calibration", None), ("ess", "B first")]
    assert {(*alert, "2023-09-01") for alert in expected} <= found
    assert not any(metric == "covariate_shift" for metric, _, _ in found)
    later = [alert for post in posts[9] for alert in post["alerts"]]
    assert all(
        not (alert["period_start"] or "").startswith("2023-09")
        or alert["metric"] != "treatment_drift"
        for alert in later
    )


def test_the_registry_lists_versions_and_each_look_is_stricter(year):
    out, _ = year
    models = table(out, "from model_versions")
    assert list(models["version"]) == list(range(1, len(models) + 1))
    assert list(models["is_current"]) == [False] * (len(models) - 1) + [True]
    assert models["delivery"].is_unique and models["auroc"].notna().all()
    decisions = (
        table(out, "from behavior_models_history order by run_id")["promotion"]
        .str.split(":")
        .str[0]
    )
    # The second delivery is the first with any history, so its state has new columns.
    assert set(decisions[:2]) == {"trained"} and set(decisions[2:]) <= {"replaced", "kept"}
    assert (decisions != "kept").sum() == len(models)
    assert list(table(out, "from policy_versions where policy = 'B first'")["version"]) == [1]
    row = table(
        out, "from policy_diagnostics join policy_values using (policy) where is_primary"
    ).iloc[2]
    assert row["look"] == 12
    assert (row["adjusted_high"] - row["adjusted_low"]) / (
        row["gain_high"] - row["gain_low"]
    ) > 1.85
    assert 0.998 < sum(error_share(look, 0.8) for look in range(1, 5000)) < 1


def test_a_policy_is_rolled_back_stays_pinned_and_is_released(year):
    out, _ = year
    current = "select version, pinned from policy_versions where policy = 'common' and is_current"
    ((latest, _),) = query(out, current)[1]
    with pytest.raises(InputError, match=f"versions 1 to {latest}"):
        pin_policy(out, "common", 99)
    pin_policy(out, "common", 1)
    assert query(out, current)[1] == [(1, True)]
    definitions = table(out, "from policies_history where policy = 'common' order by run_id")[
        "definition"
    ]
    assert definitions.iloc[-1] == definitions.iloc[0] != definitions.iloc[-2]
    pin_policy(out, "common", 0)
    assert query(out, current)[1] == [(latest, False)]


@pytest.mark.parametrize(("corrupt", "outcome"), [("old", "kept"), ("incumbent", "replaced")])
def test_a_retrained_model_must_be_no_worse_on_new_patients(corrupt, outcome):
    rng = np.random.default_rng(0)
    states, new = pd.DataFrame({"x": rng.normal(size=1000)}), np.arange(1000) >= 800
    truth, noise = (states["x"] > 0).to_numpy(int), rng.integers(2, size=1000)
    old = CalibratedTree().fit(
        states, np.array(["a", "b"])[noise if corrupt == "incumbent" else truth]
    )
    action = np.where(~new & (corrupt == "old"), noise, truth)
    task = Assessment(
        Layout(np.ones(1000, int)), ["a", "b"], action, np.arange(1000), np.ones(1000, bool), {}
    )
    model, reason = promote(task, CalibratedTree(), states, Incumbent(old, new))
    assert reason.startswith(outcome) and (model is old) == (outcome == "kept")


def test_a_pin_is_refused_and_undone_if_the_patients_have_new_ids(year):
    out, _ = year
    visits = pd.read_csv(out.parent / "visits.csv")
    visits.assign(id=visits["id"] + 100_000).to_csv(out.parent / "visits.csv", index=False)
    with pytest.raises(InputError, match="new ids"):
        pin_policy(out, "common", 2)
    assert Pipeline.open(out).history.pins == {}
