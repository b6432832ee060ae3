# CTN-0030: standard (SMM) or enhanced (EMM) management, randomised again after a relapse.
#   practica run examples/ctn0030.yaml --data FOLDER
name: ctn0030
source:
  kind: events
  path: data/ctn0094
  patient: who
  time: when
  start: {table: randomization}  # with no `every`, each randomisation is a decision
  stages: 2
  action: {table: randomization, value: treatment, probability: 0.5}
  relabel: {Outpatient BUP + SMM: SMM, Outpatient BUP + EMM: EMM}
  covariates:
    trial: {table: everybody, value: project, static: true}
    age: {table: demographics, value: age, static: true}
    male: {table: demographics, value: is_male, static: true}
    pain: {table: pain, value: pain}
    opioid_screens: {table: uds, where: "what = 'Opioid'", summary: count, carry: 28}
  outcomes:
    weeks: {table: derived_weeklyOpioidPattern, value: "coalesce(Phase_2, Phase_1)", static: true}
  # The share of weeks with a negative screen (-) in the last phase reached.
  reward: if(is_last, 1 - length(replace(weeks, '-', '')) / length(weeks), 0)
cohort:
  - {name: In CTN-0030, sql: trial = 30}
policies:
  - {name: always SMM, kind: rule, sql: "'SMM'"}
  - {name: always EMM, kind: rule, sql: "'EMM'"}
  - {name: learned list, kind: decision_list}
  - {kind: amended_practice}
evaluation:
  min_ess: 50
