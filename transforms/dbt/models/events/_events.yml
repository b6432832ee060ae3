sources:
  - name: staged
    tables:
      - {name: events, description: "Every event table, with a struct of columns for each."}

models:
  - name: event_rows
    description: The events, with unusable rows flagged.

  - name: event_grid
    description: Each patient's decision times, up to the interval in which follow-up broke off.
    config: {meta: {study_sql: source.start or source.death}}
    data_tests:
      - unique_together: {arguments: {columns: [patient_id, stage]}}
