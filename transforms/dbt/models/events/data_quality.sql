{{ count_set_aside(ref('event_rows'), 'source_table') }}
