with reached as (
    select level, line as k, count(distinct patient_id) as patients
    from {{ ref('treatment_lines') }}
    group by all
)

select level, k, reached.patients, count(*) as patterns
from reached
join {{ ref('treatment_sequences') }} using (level, k)
group by all
