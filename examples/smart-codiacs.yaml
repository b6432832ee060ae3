# CODIACS: two stages of depression care. The second was not assigned 50:50, so the
# probabilities are estimated.
#   practica run examples/smart-codiacs.yaml --data codiacs.csv
name: smart-codiacs
source:
  kind: wide
  path: data/smart-codiacs/codiacs.csv
  patient: ID
  stages:
    - {action: A1}
    - {action: A2, covariates: {responded: O2}}
  reward: Y
policies:
  - {name: always 0, kind: rule, sql: "'0'"}
  - {name: always 1, kind: rule, sql: "'1'"}
evaluation:
  min_ess: 20
