{% set dated = column_types(ref('visit_rows')).decision_time == 'TIMESTAMP' %}

select
    episode_id,
    patient_id,
    decision_time,
    {{ 'decision_time' if dated else 'null::timestamp' }} as calendar_time,
    action,
    propensity,
    end_reason,
    true as has_outcome,
    fields
from {{ ref('visit_rows') }}
where set_aside is null
