with systems as (
    select charting_system, count(*) as stays from {{ ref('stays') }} group by all
),

seen as (
    select charting_system, concept, count(*) as stays_measured
    from (select distinct stay_id, concept from {{ ref('measurements') }})
    join {{ ref('stays') }} using (stay_id)
    group by all
)

select charting_system, concept, stays, coalesce(stays_measured, 0) as stays_measured
from systems
cross join (
    select name as concept from ({{ listed_rows(var('state_concepts'), {'name': 'varchar'}) }})
)
left join seen using (charting_system, concept)
order by all
