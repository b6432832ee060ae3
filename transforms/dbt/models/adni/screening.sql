select
    patient_id as episode_id,
    patient_id,
    {{ rule_list([
        ('In ADNIMERGE', 'true'),
        ('Has a visit with CDR-SB and a diagnosis', 'count_if(set_aside is null) >= 1'),
        ('Has a second within 6 months', 'count_if(set_aside is null) >= 2'),
    ]) }} as rules
from {{ ref('adni_visits') }}
where patient_id is not null
group by patient_id
