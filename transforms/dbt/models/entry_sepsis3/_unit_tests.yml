unit_tests:
  - name: a_culture_pairs_from_72_hours_before_to_24_after
    model: suspected_infections
    given:
      - input: ref('antibiotics')
        format: sql
        rows: |
          select range as stay_id, range as patient_id, false as date_only,
              timestamp '2100-01-10 12:00' as antibiotic_time, antibiotic_time as known_at
          from range(1, 8)
      - input: source('staged', 'cultures')
        format: csv
        rows: |
          subject_id,chartdate,charttime
          1,2100-01-07 00:00:00,2100-01-07 12:00:00
          2,2100-01-07 00:00:00,2100-01-07 11:59:00
          3,2100-01-11 00:00:00,2100-01-11 12:00:00
          4,2100-01-11 00:00:00,2100-01-11 12:01:00
          5,2100-01-10 00:00:00,2100-01-10 12:00:00
          6,2100-01-07 00:00:00,
          7,2100-01-11 00:00:00,
    expect:
      format: csv
      rows: |
        stay_id,suspected_infection_time,known_at
        1,2100-01-07 12:00:00,2100-01-10 12:00:00
        3,2100-01-10 12:00:00,2100-01-11 12:00:00
        6,2100-01-07 00:00:00,2100-01-10 12:00:00
        7,2100-01-10 12:00:00,2100-01-12 00:00:00

  - name: sofa_of_2_counts_from_48_hours_before_to_24_after
    model: sepsis3
    given:
      - input: ref('suspected_infections')
        format: sql
        rows: |
          select range as stay_id, timestamp '2100-01-10 12:00' as antibiotic_time,
              antibiotic_time as culture_time, antibiotic_time as suspected_infection_time,
              antibiotic_time as known_at
          from range(1, 6)
      - input: ref('stays')
        format: sql
        rows: select range as stay_id, timestamp '2100-01-01' as intime from range(1, 6)
      - input: ref('sofa_hourly')
        format: csv
        rows: |
          stay_id,hour_end,sofa
          1,2100-01-08 12:00:00,2
          2,2100-01-08 11:00:00,9
          3,2100-01-11 12:00:00,2
          4,2100-01-11 13:00:00,9
          5,2100-01-10 12:00:00,1
    expect:
      format: csv
      rows: |
        stay_id,known_at
        1,2100-01-10 12:00:00
        3,2100-01-11 12:00:00
