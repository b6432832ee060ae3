select
    patient_id as episode_id,
    patient_id,
    {{ rule_list([
        ('In the source tables', 'true'),
        ('Has a start event while alive', 'patient_id in (select patient_id from ' ~ ref('event_grid') ~ ')'),
    ]) }} as rules
from (select distinct patient_id from {{ ref('event_rows') }} where patient_id is not null)
