{{ count_set_aside(ref('observations'), 'source_table', 'concept') }}
union all
{{ count_set_aside(ref('doses'), "'inputevents'", 'concept') }}
order by all
