{{ count_set_aside(ref('patient_rows'), "'patients'") }}
