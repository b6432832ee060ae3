import os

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
