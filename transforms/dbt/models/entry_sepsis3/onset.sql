select
    stay_id,
    {% if var('entry').retrospective -%}
    greatest(intime, suspected_infection_time - interval 24 hour) as starts_at,
    suspected_infection_time as counted_from,
    {%- else -%}
    known_at as starts_at,
    known_at as counted_from,
    {%- endif %}
    {{ rule_list([
        ('Infection suspected', 'stay_id in (select stay_id from ' ~ ref('suspected_infections') ~ ')'),
        ('Sepsis-3 met', 'known_at is not null'),
    ]) }} as rules
from {{ ref('stays') }}
left join {{ ref('sepsis3') }} using (stay_id)
