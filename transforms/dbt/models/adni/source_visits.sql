{% set hippocampus = var('hippocampus') %}

with visits as (
    select
        *,
        (lag(hippocampus) over patient - {{ hippocampus.mean }}) / {{ hippocampus.sd }} as previous_z
    from {{ ref('adni_visits') }}
    where set_aside is null
    window patient as (partition by patient_id order by exam_date)
)

select
    patient_id as episode_id,
    patient_id,
    exam_date as decision_time,
    exam_date as calendar_time,
    if(hippocampus is null, 'no MRI', 'MRI') as action,
    null::double as propensity,
    'censored' as end_reason,
    false as has_outcome,
    {
        'cdr_band': case when cdr_sb < 0.5 then 'normal' when cdr_sb < 4.5 then 'questionable' else 'severe' end,
        'previous_mri': case
            when previous_z is null then 'none'
            when previous_z < -0.5 then 'low'
            when previous_z > 0.5 then 'high'
            else 'average'
        end,
        'age': baseline_age + month / 12,
        'sex': sex,
        'marital_status': marital_status,
        'education': education,
        'apoe4': apoe4
    } as fields
from visits
