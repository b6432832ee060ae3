{% set concepts = var('state_concepts') or [] %}

with grid as (
    select * from {{ ref('decision_grid') }} where stage > 0
),

spans as (
    select stay_id, min(decision_time) as first_time, max(decision_time) as last_time
    from grid
    group by stay_id
),

-- A value enters the first decision after it is known, and stays while it is fresh enough.
reach as (
    select
        stay_id,
        concept,
        charted_at,
        value,
        unnest(generate_series(
            greatest(floor({{ hours_between('first_time', 'known_at') }} / {{ var('window').bin_hours }}) + 2, 1)::bigint,
            floor(round({{ hours_between(
                'first_time', 'least(charted_at + ' ~ hours('carry_hours') ~ ', last_time)'
            ) }} / {{ var('window').bin_hours }}, 9))::bigint + 1
        )) as stage
    from {{ ref('measurements') }}
    join spans using (stay_id)
    join {{ ref('dictionary') }} using (concept)
    where known_at < last_time and charted_at + {{ hours('carry_hours') }} >= first_time
),

summarised as (
    select
        stay_id,
        stage,
        concept,
        arg_max(value, (charted_at, value)) as last_value,
        max(charted_at) as measured_at,
        round(sum(value), 6) as sum_value
    from reach
    group by all
)

select
    stay_id,
    stage,
    {% for concept in concepts -%}
    max({{ concept.kind }}_value) filter (concept = {{ text(concept.name) }}) as {{ name(concept.name) }},
    max(measured_at) filter (concept = {{ text(concept.name) }}) as {{ name(concept.name ~ '__measured') }},
    {% endfor %}
from grid
left join summarised using (stay_id, stage)
group by stay_id, stage
