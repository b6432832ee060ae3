{% set visit_columns = field_names(ref('registry_visits')) %}

with visits as (
    select *, max(visit_date) over (partition by patient_id) + interval 270 day as due_date
    from {{ ref('regular_visits') }}
)

select
    patient_id as episode_id,
    patient_id,
    visit_date as decision_time,
    visit_date as calendar_time,
    therapy as action,
    null::double as propensity,
    case
        when death_date <= due_date then 'death'
        when due_date > (select max(visit_date) from {{ ref('registry_visits') }}) then 'end_of_data'
        else 'dropout'
    end as end_reason,
    true as has_outcome,
    struct_pack(
        {% for covariate in var('registry').covariates -%}
        {{ name(covariate) }} := {{ 'measured' if covariate | lower in visit_columns else 'patients' }}.fields.{{ name(covariate) }},
        {% endfor -%}
        age := year(visit_date) - birth_year,
        sex := sex,
        cdai := round(tender_joints + swollen_joints + patient_global + evaluator_global, 6),
        tender_joints := tender_joints,
        swollen_joints := swollen_joints,
        patient_global := patient_global,
        evaluator_global := evaluator_global,
        on_csdmard := on_csdmard::double
    ) as fields
from visits
join {{ ref('registry_visits') }} as measured using (patient_id, visit_date)
join {{ ref('registry_patients') }} as patients using (patient_id)
where measured.set_aside is null and patients.set_aside is null
