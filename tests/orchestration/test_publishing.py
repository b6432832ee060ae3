"""Published results are only ever replaced by whole results, all at once; and projects move."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry import placement
from practica.orchestration.registry.history import History
from practica.orchestration.registry.publish import publish
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.workspace import Workspace
from support import VISITS, clinic_visits, computed, practica_here, write_study

pytestmark = pytest.mark.slow

SETTINGS = {"behavior_models": ["tree"], "policies": [{"kind": "random"}], "horizon": 2}
CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.symlink", "os.mkdir", "shutil.copyfile")
WATCHERS = []


def on_change(event, _):
    if event in CHANGES and WATCHERS:
        watcher = WATCHERS.pop()
        watcher()
        WATCHERS.append(watcher)


sys.addaudithook(on_change)


def shown(out):
    """All that a reader finds, and the runs that the next run would count."""
    files = [f"{out}/report.html", f"{out}/warehouse.duckdb"]
    for name in ("exports", "restricted", "monitors"):  # pathlib would be most of the test's time.
        files += [f"{place}/{file}" for place, _, own in os.walk(out / name) for file in own]
    found = {}
    for file in files:
        with suppress(FileNotFoundError), open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            found[file.removeprefix(f"{out}/")] = hash(stream.read())
    found = {name: content for name, content in found.items() if ".published" not in name}
    return found, len(History(Workspace(out)).runs)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With whole results, and all of the next delivery's computed but not yet published."""
    folder = tmp_path_factory.mktemp("project")
    clinic_visits(150)[:360].to_csv(folder / "visits.csv", index=False)
    run_study(write_study(folder, VISITS, **SETTINGS), folder / "out")
    (folder / "out" / "exports" / "mine.txt").write_text("mine")
    clinic_visits(150).to_csv(folder / "visits.csv", index=False)
    computed(Pipeline.open(folder / "out"))
    return folder


@pytest.mark.parametrize("links", [True, False], ids=["as published", "copied as plain files"])
def test_at_every_point_of_publishing_the_results_are_old_or_new(project, tmp_path, links):
    """What is on disk before each change to it is what a kill there would leave."""
    out = shutil.copytree(project, tmp_path / "copy", symlinks=links) / "out"
    old, states, layouts = shown(out), [], {}

    def watch():
        states.append(shown(out))
        places = [*out.iterdir(), *out.glob("published/*"), *out.glob("history/*")]
        layout = frozenset((str(place), place.resolve()) for place in places)
        if layout not in layouts:
            killed = tmp_path / f"killed {len(layouts)}"
            layouts[layout] = shutil.copytree(out.parent, killed, symlinks=True)

    WATCHERS.append(watch)
    try:
        publish(Pipeline.open(out))
    finally:
        WATCHERS.clear()
    new = shown(out)
    assert (old[1], new[1]) == (1, 2) and old[0]["report.html"] != new[0]["report.html"]
    assert len(states) > 50 and old in states and new in states
    assert [state for state in states if state not in (old, new)] == []
    for killed in layouts.values():
        publish(Pipeline.open(killed / "out"))
        assert shown(killed / "out")[0] | {"warehouse.duckdb": 0} == new[0] | {
            "warehouse.duckdb": 0
        }
        assert len(list(killed.glob("out/history/*/runs.parquet"))) == 2
        assert len(list(killed.glob("out/published/run-*"))) == 1


def test_a_file_system_without_links_never_shows_old_beside_new(project, tmp_path, monkeypatch):
    out = shutil.copytree(project, tmp_path / "copy") / "out"
    monkeypatch.setattr(placement, "_has_links", lambda _: False)
    old, states = shown(out)[0], []
    WATCHERS.append(lambda: states.append(shown(out)[0]))
    try:
        publish(Pipeline.open(out))
    finally:
        WATCHERS.clear()
    new = shown(out)[0]
    assert new["report.html"] != old["report.html"] and "exports/mine.txt" in new
    assert all(state.items() <= old.items() or state.items() <= new.items() for state in states)
    assert run_study(out.parent / "study.yaml", out).computed == []


def test_a_partial_run_writes_a_draft_whose_look_counts(project, tmp_path):
    folder = shutil.copytree(project, tmp_path / "copy", symlinks=True)
    out, visits = folder / "out", clinic_visits(150)
    before = shown(out)
    visits[:420].to_csv(folder / "visits.csv", index=False)
    result = practica_here("run", "study.yaml", "--out", "out", "--until", "evaluation", cwd=folder)
    assert "Draft:" in result.stdout and shown(out) == before
    count = "select count(*) as n from cohort"
    assert practica_here("query", out, count, "--csv", "--draft").stdout == "n\n140\n"
    assert query(out, count)[1] == [(120,)]

    visits.to_csv(folder / "visits.csv", index=False)
    run_study(folder / "study.yaml", out)
    assert query(out, count, draft=True)[1] == query(out, count)[1] == [(150,)]
    assert query(out, "select max(look) from policy_diagnostics")[1] == [(3,)]
    assert query(out, "select count(*) from runs")[1] == [(2,)]


def test_deleted_results_are_restored(project, tmp_path):
    out = shutil.copytree(project, tmp_path / "copy", symlinks=True) / "out"
    publish(Pipeline.open(out))
    (out / "monitors").unlink()
    (out / "exports" / "cohort_flow.svg").unlink()
    assert run_study(out.parent / "study.yaml", out).computed == []
    assert any(out.glob("monitors/*/snapshots/*")) and (out / "exports/cohort_flow.svg").exists()


def test_a_copied_project_follows_its_own_study_and_data(tmp_path):
    original, elsewhere = tmp_path / "a" / "original", tmp_path / "b"
    study = write_study(original, VISITS)
    Workspace.create(original / "out").remember("test", study, original / "new.csv")
    copy = shutil.copytree(original, elsewhere / "copy")
    assert Workspace.open(copy / "out").study_location() == (copy / "study.yaml", copy / "new.csv")

    alone = shutil.copytree(original / "out", elsewhere / "results")
    assert Workspace.open(alone).study_location() == (study, original / "new.csv")

    Workspace.open(original / "out").remember("test", study, tmp_path / "exports.csv")
    moved = Path(shutil.copytree(original, elsewhere / "deep" / "moved"))
    assert Workspace.open(moved / "out").study_location()[1] == tmp_path / "exports.csv"

    record = {"format": 1, "name": "test", "study_file": str(study)}
    (copy / "out/workspace.json").write_text(json.dumps(record | {"data": str(original / "x.csv")}))
    assert Workspace.open(copy / "out").study_location() == (copy / "study.yaml", copy / "x.csv")
