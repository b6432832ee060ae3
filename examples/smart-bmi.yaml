# A simulated two-stage trial of meal replacement (MR) against conventional diet (CD).
#   practica run examples/smart-bmi.yaml --data bmiData.csv
name: smart-bmi
simulated: true
source:
  kind: wide
  path: data/smart-bmi/bmiData.csv
  covariates: [gender, race, parentBMI]
  stages:
    - {action: A1, covariates: {bmi: baselineBMI}, probabilities: {MR: 0.5, CD: 0.5}}
    - {action: A2, covariates: {bmi: month4BMI}, probabilities: {MR: 0.5, CD: 0.5}}
  reward: 100 * (baselineBMI - month12BMI) / baselineBMI  # per cent of BMI lost
policies:
  - {name: always MR, kind: rule, sql: "'MR'"}
  - {name: always CD, kind: rule, sql: "'CD'"}
  - {name: learned list, kind: decision_list}
evaluation:
  min_ess: 20  # a quarter of about 105 evaluation patients follow any one regime
