sources:
  - name: staged
    tables:
      - {name: adnimerge, description: "ADNIMERGE, typed."}

models:
  - name: adni_visits
    description: Every visit, flagged unless it is in the patient's first run of 6-monthly visits.
