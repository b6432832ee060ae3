with steps as (
    select
        episode_id,
        patient_id,
        generate_subscripts(rules, 1) as step,
        unnest(rules).rule as rule,
        list_position([r.met for r in rules], false) as first_unmet
    from {{ ref('screened') }}
)

select
    step,
    rule,
    count(distinct patient_id) filter (first_unmet is null or step < first_unmet) as patients,
    count(*) filter (first_unmet is null or step < first_unmet) as episodes
from steps
group by all
order by step
