sources:
  - name: staged
    tables:
      - {name: visits, description: "The visit table, typed."}

models:
  - name: visit_rows
    description: The visit table, with repeated rows flagged.
