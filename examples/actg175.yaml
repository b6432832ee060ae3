# ACTG 175: four HIV regimens, randomised equally, with one decision.
#   practica run examples/actg175.yaml --data ACTG175.csv
name: actg175
source:
  kind: wide
  path: data/actg175/ACTG175.csv
  patient: pidnum
  covariates: [age, wtkg, gender, race, hemo, homo, drugs, karnof, symptom, str2, preanti, cd40, cd80]
  relabel: {0: ZDV, 1: ZDV + ddI, 2: ZDV + ddC, 3: ddI}
  stages:
    - action: arms
      probabilities: {ZDV: 0.25, ZDV + ddI: 0.25, ZDV + ddC: 0.25, ddI: 0.25}
  reward: cd420 - cd40  # the change in CD4 count by week 20
policies:
  - {name: always ZDV, kind: rule, sql: "'ZDV'"}
  - {name: always ZDV + ddI, kind: rule, sql: "'ZDV + ddI'"}
  - {name: always ZDV + ddC, kind: rule, sql: "'ZDV + ddC'"}
  - {name: always ddI, kind: rule, sql: "'ddI'"}
  - {name: learned list, kind: decision_list}
  - {kind: amended_practice}
