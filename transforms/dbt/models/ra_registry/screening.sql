{% set visits, eras, regular = ref('visit_therapies'), ref('drug_eras'), ref('regular_visits') %}

select
    patient_id as episode_id,
    patient_id,
    {{ rule_list([
        ('In the patient table', 'true'),
        ('Has a visit', 'patient_id in (select patient_id from ' ~ visits ~ ')'),
        (
            'Started a biologic or JAK inhibitor',
            'patient_id in (select patient_id from ' ~ eras ~ ' where is_advanced)',
        ),
        (
            'Seen on it within 270 days of the first start',
            'patient_id in (select patient_id from ' ~ regular ~ ')',
        ),
    ]) }} as rules
from {{ ref('registry_patients') }}
where set_aside is null
