models:
  - name: treatment_lines
    description: One row per unbroken run of a treatment in an episode.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - &level {name: level, description: "`therapy`; for a registry also `drug class`, which parts the non-TNF biologics."}
      - {name: episode_id, description: "The episode."}
      - {name: patient_id, description: "The patient."}
      - {name: line, description: "Its number in the episode, from 1."}
      - {name: treatment, description: "The treatment."}
      - {name: previous_treatment, description: "That of the line before."}
      - {name: start_time, description: "The decision that began it."}
      - {name: start_year, description: "The real year of that decision, where known."}
      - {name: duration, description: "Days, or the source's unit, until the next line or else the last decision."}
      - {name: ended_by, description: "`switch`, `death`, or `censored` if it was still in use when last seen."}
      - {name: is_return, description: "Whether an earlier line of the episode had the same treatment."}

  - name: first_line_by_year
    description: The first treatment, by the year in which episodes began.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: year, description: "The year; NULL without real dates."}
      - {name: treatment, description: "The treatment."}
      - {name: patients, description: "Patients who began with it."}
      - {name: share, description: "Its share of that year's episodes."}

  - name: treatment_sequences
    description: Every sequence of the first k treatments, for k up to 10.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: k, description: "The number of treatments, the first included."}
      - {name: treatments, description: "The treatments, in order."}
      - {name: patients, description: "Patients whose lines began so."}
      - {name: mean_durations, description: "The mean observed duration of each. The last may be cut short by censoring."}

  - name: pattern_counts
    description: Patients and distinct sequences against their length.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: k, description: "The number of treatments, the first included."}
      - {name: patients, description: "Patients with at least so many lines."}
      - {name: patterns, description: "Distinct sequences among them."}

  - name: treatment_transitions
    description: Switches from one treatment to another, by line.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: line, description: "The line that was started."}
      - {name: previous_treatment, description: "The treatment left."}
      - {name: treatment, description: "The treatment started."}
      - {name: patients, description: "Patients who made that switch."}
      - {name: returning_patients, description: "Those who had had the new treatment before."}

  - name: treatment_cycling
    description: How many went back to a treatment that they had left.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: treatment, description: "The treatment."}
      - {name: patients_left, description: "Patients who switched away from it."}
      - {name: patients_returned, description: "Those seen to start it again."}

  - name: time_on_treatment
    description: Kaplan-Meier curves over all lines. A switch or a death ends a line.
    config: {meta: {publish: true, layer: patterns}}
    columns:
      - *level
      - {name: treatment, description: "The treatment."}
      - {name: duration, description: "Days, or the source's unit, since the line began."}
      - {name: at_risk, description: "Lines seen to last that long."}
      - {name: stopped, description: "Those that ended then."}
      - {name: still_on, description: "The estimated share that last longer."}
