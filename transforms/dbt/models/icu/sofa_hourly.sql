{% set organs = ['respiration', 'coagulation', 'liver', 'cardiovascular', 'cns', 'renal'] %}

with clock as (
    select
        stay_id,
        intime,
        unnest(generate_series(
            {{ hour_end('intime') }} - interval 24 hour, {{ hour_end('outtime') }}, interval 1 hour
        )) as hour_end
    from {{ ref('stays') }}
),

hourly as (
    select
        stay_id,
        hour_end,
        {% for organ in organs -%}
        max(score) filter (organ = '{{ organ }}') as {{ organ }},
        {% endfor %}
    from {{ ref('organ_scores') }}
    group by stay_id, hour_end
),

worst as (
    select
        stay_id,
        hour_end,
        {% for organ in organs -%}
        coalesce(max({{ organ }}) over day, 0) as {{ organ }},
        {% endfor %}
    from clock
    left join hourly using (stay_id, hour_end)
    window day as (partition by stay_id order by hour_end rows 23 preceding)
    qualify hour_end >= date_trunc('hour', intime)
)

select *, {{ organs | join(' + ') }} as sofa from worst
