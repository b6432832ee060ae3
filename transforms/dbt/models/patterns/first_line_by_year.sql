select
    level,
    start_year as year,
    treatment,
    count(distinct patient_id) as patients,
    count(*) / sum(count(*)) over (partition by level, start_year) as share
from {{ ref('treatment_lines') }}
where line = 1
group by level, start_year, treatment
