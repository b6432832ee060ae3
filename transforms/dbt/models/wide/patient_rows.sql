{{ flag_repeats(source('staged', 'patients'), ['patient_id'], var('duplicates')) }}
