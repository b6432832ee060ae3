with valid as not materialized (
    select * from {{ ref('observations') }} where set_aside is null
),

gcs_parts as (
    select
        stay_id,
        charted_at,
        {% for part in ('eye', 'verbal', 'motor') -%}
        max(value) filter (concept = 'gcs_{{ part }}') as {{ part }},
        {% endfor %}
    from valid
    where concept in ('gcs_eye', 'gcs_verbal', 'gcs_motor')
    group by stay_id, charted_at
),

gcs_carried as (
    select
        stay_id,
        charted_at,
        {% for part, best in (('eye', 4), ('verbal', 5), ('motor', 6)) -%}
        coalesce(last_value({{ part }} ignore nulls) over recent, {{ best }}) as {{ part }},
        {% endfor %}
    from gcs_parts
    window recent as (partition by stay_id order by charted_at range interval 6 hour preceding)
),

fio2 as (
    select stay_id, source_table, charted_at, max(known_at) as known_at, max(value) as value
    from valid
    where concept = 'fio2'
    group by all
),

-- The sample's own FiO2 if it came back in time, else the last one charted within 4 hours.
oxygenation as (
    select
        gas.stay_id,
        gas.charted_at,
        gas.known_at,
        100 * gas.value / coalesce(
            sample.value,
            case when charted.charted_at >= gas.charted_at - interval 4 hour then charted.value end
        ) as ratio
    from (select * from valid where concept = 'pao2') as gas
    asof left join (select * from fio2 where source_table = 'chartevents') as charted
        on gas.stay_id = charted.stay_id and gas.charted_at >= charted.charted_at
    left join (select * from fio2 where source_table = 'labevents') as sample
        on gas.stay_id = sample.stay_id
        and gas.charted_at = sample.charted_at
        and gas.known_at >= sample.known_at
),

-- Each entry holds the urine since the one before.
urine as (
    select
        stay_id,
        charted_at,
        sum(value) as volume,
        {{ hours_between(
            'coalesce(lag(charted_at) over (partition by stay_id order by charted_at), intime)',
            'charted_at',
        ) }} as collected_hours
    from valid
    join {{ ref('stays') }} using (stay_id)
    where concept = 'urine_output'
    group by stay_id, charted_at, intime
)

select
    stay_id,
    'gcs' as concept,
    charted_at,
    charted_at as known_at,
    if(verbal = 0, 15, eye + verbal + motor) as value
from gcs_carried

union all

select stay_id, 'pf_ratio', charted_at, known_at, round(ratio, 6) from oxygenation where ratio is not null

union all

select
    stay_id,
    'urine_per_day',
    charted_at,
    charted_at,
    round(24 * sum(volume) over day / sum(collected_hours) over day, 6)
from urine
window day as (partition by stay_id order by charted_at range interval 23 hour preceding)
qualify round(sum(collected_hours) over day, 6) between 22 and 30
