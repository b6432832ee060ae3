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
    propensity,
    {% for covariate in var('covariates') or [] if covariate.carried -%}
    fields.{{ name(covariate.field ~ '__measured') }} as {{ name(covariate.name ~ '__measured') }},
    {% endfor %}
from {{ ref('decisions') }}
semi join {{ ref('cohort') }} using (episode_id)
order by episode_id, stage
