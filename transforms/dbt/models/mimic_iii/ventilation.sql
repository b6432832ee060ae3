{{ metavision_ventilation(source('staged', 'procedureevents')) }}

union all

-- CareVue charts the ventilator's mode about every 4 hours while it is in use.
select stay_id, charttime, charttime + interval 6 hour
from {{ source('staged', 'chartevents') }}
where itemid in (select item_id from {{ ref('items') }} where concept = 'ventilation')
    and value is not null
    and error is distinct from 1
