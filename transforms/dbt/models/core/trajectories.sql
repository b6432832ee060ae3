select
    episode_id,
    patient_id,
    stage::integer as stage,
    decision_time,
    action,
    reward,
    {% for covariate in var('covariates') or [] -%}
    fields.{{ name(covariate.field) }} as {{ name(covariate.name) }},
    {% endfor -%}
    calendar_time,
    propensity
from {{ ref('decisions') }}
semi join {{ ref('cohort') }} using (episode_id)
order by episode_id, stage
