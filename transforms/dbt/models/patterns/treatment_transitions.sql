select
    level,
    line,
    previous_treatment,
    treatment,
    count(distinct patient_id) as patients,
    count(distinct patient_id) filter (is_return) as returning_patients
from {{ ref('treatment_lines') }}
where line > 1
group by all
