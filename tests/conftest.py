import os
from importlib.util import find_spec

import joblib
import pytest

from practica.console import NO_TELEMETRY, collect_rarely

os.environ.update(NO_TELEMETRY)
collect_rarely()

# Longest first, so that no process is left with a long file at the end.
LONGEST = ["settings", "schedules", "examples", "deliveries", "first_use", "crashes", "servers"]
LONGEST += ["source_settings", "guides", "omop", "report", "follow_up", "release", "workers"]


def pytest_collection_modifyitems(items):
    place = {f"test_{name}": number for number, name in enumerate(LONGEST)}
    items.sort(key=lambda item: place.get(item.path.stem, len(place)))


@pytest.fixture(scope="session", autouse=True)
def dbt_does_not_search_the_stack():
    """To label a log line, dbt looks for each frame in every module: a second for each build."""
    with pytest.MonkeyPatch.context() as patch:
        if find_spec("dbt_common"):  # A bare GPU machine has none.
            source = "dbt_common.behavior_flags.BehaviorFlagRendered._default_source"
            patch.setattr(source, staticmethod(lambda: "dbt"))
        yield


@pytest.fixture(scope="session")
def drawings():
    return {}


@pytest.fixture(autouse=True)
def same_figure_drawn_once(request, drawings, monkeypatch):
    """Many whole runs differ only in something that no figure shows."""
    if request.node.get_closest_marker("slow"):
        from practica.reports.figures.style import Drawing

        def svg(drawing, draw=Drawing.svg):
            if (key := joblib.hash(drawing)) not in drawings:
                drawings[key] = draw(drawing)
            return drawings[key]

        monkeypatch.setattr(Drawing, "svg", svg)
