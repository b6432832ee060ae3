import dagster as dg

from practica.orchestration.dagster.event_log import instance_in
from practica.orchestration.dagster.home import prepare_dagster_home
from practica.workspace import Workspace
from servers import wait_for


def test_the_ui_follows_a_command_lines_run_as_it_goes(tmp_path):
    home, seen = prepare_dagster_home(Workspace.create(tmp_path)), []
    with dg.DagsterInstance.from_config(str(home)) as ui:
        with instance_in(home) as ours:
            run = ours.add_run(dg.DagsterRun("job"))
            ours.report_engine_event("first", run)
            assert len(ui.all_logs(run.run_id)) == 1
            ui.watch_event_logs(run.run_id, None, lambda event, _: seen.append(event.message))
            ours.report_engine_event("second", run)
            wait_for(lambda: len(seen) == 2, 20)
        ui.event_log_storage.dispose()
    assert list(home.rglob("*-wal")) == []
