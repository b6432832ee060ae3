sources:
  - name: staged
    tables:
      - {name: patients, description: "The patient table, typed."}
      - {name: visits, description: "The visit table, typed."}
      - {name: drugs, description: "Drug starts and stops, typed."}

seeds:
  - name: drug_names
    description: Generic, brand and biosimilar names, with their class and how long one dose lasts.

models:
  - name: registry_patients
    description: The patients, with repeated rows flagged.

  - name: registry_visits
    description: The visits, with CDAI's parts in range and unusable rows flagged.

  - name: drug_records
    description: Each drug record with its DMARD class, or the reason it was set aside.

  - name: unmapped_drugs
    description: Drug names that matched no class. Add them under source.drugs.
    config: {meta: {publish: true}}
    columns:
      - {name: drug, description: The name as recorded.}
      - {name: rows, description: Records with that name.}
      - {name: patients, description: Patients with such a record.}

  - name: drug_eras
    description: When each record's class was in use, and the restart that bridges a gap after it.

  - name: visit_therapies
    description: The therapy that follows each visit, and the first visit 30 or more days later.
    data_tests:
      - unique_together: {arguments: {columns: [patient_id, visit_date]}}

  - name: regular_visits
    description: From baseline on, the visits that lie 30 to 270 days apart.

  - name: fine_actions
    description: Each decision's therapy, with the non-TNF biologic last started named by its mechanism.
    config: {meta: {layer: patterns}}
