# CTN-0027: weekly methadone dose decisions, from the raw event tables of CTN-0094.
#   practica run examples/ctn0027.yaml --data FOLDER
name: ctn0027
source:
  kind: events
  path: data/ctn0094
  patient: who
  time: when  # days from consent
  start: {table: randomization, where: which = 1}
  every: 7
  stages: 24
  lost_after: 14
  action: {table: treatment, value: amount, summary: mean, cuts: [40, 60, 90]}  # mg a day
  covariates:
    trial: {table: everybody, value: project, static: true}
    arm: {table: randomization, where: which = 1, value: treatment, static: true}
    age: {table: demographics, value: age, static: true}
    male: {table: demographics, value: is_male, static: true}
    injected: {table: asi, value: used_iv, static: true}
    withdrawal: {table: withdrawal, value: withdrawal, carry: 14}
    last_dose: {table: treatment, value: amount, carry: 7}
    days_dosed: {table: treatment, summary: count, carry: 7}
    screens: {table: uds_temp, summary: count, carry: 7}
    opioid_screens: {table: uds, where: "what = 'Opioid'", summary: count, carry: 7}
    cocaine_screens: {table: uds, where: "what = 'Cocaine'", summary: count, carry: 7}
  outcomes:
    screened: {table: uds_temp, summary: count}
    positive: {table: uds, where: "what = 'Opioid'", summary: count}
  # A week counts if it had a screen and no opioid was found. `uds` lists positives only.
  reward: screened > 0 and positive = 0
cohort:
  - {name: In CTN-0027, sql: trial = 27}
  - {name: Randomised to methadone, sql: "arm = 'Methadone'"}
horizon: 8
policies:
  - {name: most_common_2, kind: most_common, k: 2}
  - name: raise while using
    kind: rule
    sql: case when opioid_screens > 0 and previous_action = '40 to 60' then '60 to 90' end
