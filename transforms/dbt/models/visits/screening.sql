select
    episode_id,
    min(patient_id) as patient_id,
    {{ rule_list([('In the source file', 'true')]) }} as rules
from {{ ref('source_visits') }}
where episode_id is not null
group by episode_id
