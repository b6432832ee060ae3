select
    stay_id,
    intime + {{ hours(var('entry').start_hours) }} as starts_at,
    starts_at as counted_from,
    {{ rule_list([]) }} as rules
from {{ ref('stays') }}
