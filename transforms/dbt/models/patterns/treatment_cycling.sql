select
    level,
    treatment,
    count(distinct patient_id) filter (ended_by = 'switch') as patients_left,
    count(distinct patient_id) filter (is_return) as patients_returned
from {{ ref('treatment_lines') }}
group by all
