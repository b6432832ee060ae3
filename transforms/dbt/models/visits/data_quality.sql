{{ count_set_aside(ref('visit_rows'), "'visits'") }}
