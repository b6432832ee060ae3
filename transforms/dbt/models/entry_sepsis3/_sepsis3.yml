models:
  - name: antibiotics
    description: Systemic antimicrobial prescriptions that started during an ICU stay.

  - name: suspected_infections
    description: Each antibiotic with a culture from 72 hours before it to 24 hours after.

  - name: sepsis3
    description: Every stay that meets Sepsis-3, before exclusions, at its earliest suspicion.
    config: {meta: {publish: true}}
    columns:
      - {name: stay_id, description: The ICU stay., data_tests: [unique]}
      - {name: suspected_infection_time, description: The earlier of antibiotic and culture.}
      - {name: antibiotic_time, description: When the antibiotic started.}
      - {name: culture_time, description: When the culture was taken.}
      - {name: sofa_time, description: The first hour with SOFA of 2 or more within the window.}
      - {name: sofa, description: SOFA at that hour.}
      - {name: known_at, description: When the criteria were first known to be met.}
