select
    patient_id as episode_id,
    patient_id,
    {{ rule_list([
        ('In the source file', 'true'),
        ('Has a first treatment', 'true' if var('wide').pending else 'bool_or(actions.stage_1 is not null)'),
    ]) }} as rules
from {{ ref('patient_rows') }}
where patient_id is not null and set_aside is null
group by patient_id
