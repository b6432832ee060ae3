models:
  - name: source_visits
    description: >
      What every source ends in: one row per episode and decision, with the source's own columns
      in the struct `fields`. `has_outcome` is false where follow-up ended too soon for a reward.
      It has episode_id, patient_id, decision_time, calendar_time, action, propensity and
      end_reason too. It may have end_time, end_stated, cluster and weight, as in `cohort`, and
      `is_decision`, which is false for a row that only holds measurements or the end. Such a row
      is kept, with no action, where `left_here` says that the patient was censored at that visit.
    config: {meta: {study_sql: the source's settings}}

  - name: screening
    description: Every candidate episode, with the source's own cohort rules and whether it met each.

  - name: data_quality
    description: Rows and values that were set aside, by reason.
    config: {meta: {publish: true}}
    columns:
      - {name: source_table, description: The table that they came from.}
      - {name: subject, description: "The concept or column concerned, or `row` for a whole row."}
      - {name: reason, description: Why they were set aside.}
      - {name: rows, description: How many.}

  - name: decisions
    description: Every decision before cohort rules, with its stage, reward and episode's end.
    config: {meta: {study_sql: the reward}}

  - name: screened
    description: Every candidate episode, with the source's and the study's cohort rules.
    config: {meta: {study_sql: the cohort rules}}

  - name: attrition
    description: The patients and episodes that remain after each cohort rule.
    config: {meta: {publish: true}}
    columns:
      - {name: step, description: The order in which rules apply., data_tests: [unique]}
      - {name: rule, description: What an episode must satisfy.}
      - {name: patients, description: Patients remaining.}
      - {name: episodes, description: Episodes remaining.}

  - name: cohort
    description: The episodes that met every rule.
    config: {meta: {publish: true}}
    columns:
      - {name: episode_id, description: "The episode; for ICU data, the stay.", data_tests: [unique]}
      - {name: patient_id, description: The patient.}
      - {name: split, description: "`development` or `evaluation`, by a hash of the patient's id."}
      - name: end_reason
        description: >
          `death`, `event`, `discharge`, `horizon` or `completed`; or, for censoring, `dropout`,
          `end_of_data` or `censored`.
        data_tests: [not_null]
      - {name: end_time, description: "When follow-up ended, on the clock of decision_time; NULL if unknown."}
      - {name: end_stated, description: False where end_reason was only inferred from the last reward.}
      - {name: cluster, description: "The patient's site; NULL if the study names none."}
      - {name: weight, description: "The patient's sampling weight; 1 if the study names none."}

  - name: endpoint_measurements
    description: >
      What a value or an average is of, each at the time when it was measured. It is empty for
      other endpoints, and enters no state.
    config: {meta: {publish: true, study_sql: endpoint.of}}
    columns:
      - {name: episode_id, description: The episode.}
      - {name: time, description: "When it was measured, on the clock of decision_time."}
      - {name: value, description: The measurement.}

  - name: trajectories
    description: >
      One row per decision of the cohort, with each covariate under its own name. Where a value
      can be older than its decision, X__measured gives its time.
    config: {meta: {publish: true}}
    data_tests:
      - unique_together: {arguments: {columns: [episode_id, stage]}}
    columns:
      - {name: episode_id, description: The episode.}
      - {name: patient_id, description: The patient.}
      - {name: stage, description: "The decision's number in its episode, from 1."}
      - {name: decision_time, description: When the decision was made.}
      - {name: action, description: The label of what was given from then until the next decision.}
      - {name: reward, description: The outcome that followed; NULL if it was not observed.}
      - {name: calendar_time, description: "The real date, as far as the source reveals it."}
      - {name: propensity, description: "The action's probability where it is known, as in a trial."}

  - name: history_features
    description: >
      What was known at each decision. `feature_catalogue` describes every column.
    config:
      materialized: in_batches
      meta: {publish: true, layer: features, study_sql: the covariates}
    columns:
      - {name: episode_id, description: The episode.}
