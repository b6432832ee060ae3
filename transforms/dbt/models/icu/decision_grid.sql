{% set bin_hours = var('window').bin_hours %}

with spans as (
    select
        stay_id,
        starts_at,
        least(outtime, death_time, counted_from + {{ hours(var('window').hours) }}) as ends_at
    from {{ ref('entry') }}
    join {{ ref('stays') }} using (stay_id)
    where first_unmet is null
),

numbered as (
    select
        *,
        unnest(generate_series(
            0, ceil(round({{ hours_between('starts_at', 'ends_at') }} / {{ bin_hours }}, 9))::bigint
        )) as stage
    from spans
)

select
    stay_id,
    stage,
    starts_at + {{ hours('(stage - 1) * ' ~ bin_hours) }} as decision_time,
    starts_at + {{ hours('stage * ' ~ bin_hours) }} as next_time
from numbered
