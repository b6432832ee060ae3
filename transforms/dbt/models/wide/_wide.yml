sources:
  - name: staged
    tables:
      - {name: patients, description: "The trial's table, typed."}

models:
  - name: patient_rows
    description: The trial's table, with repeated rows flagged.
