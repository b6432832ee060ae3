with prefixes as (
    select
        level,
        patient_id,
        line as k,
        list(treatment) over so_far as treatments,
        list(duration) over so_far as durations
    from {{ ref('treatment_lines') }}
    where line <= 10
    window so_far as (partition by level, episode_id order by line)
),

positions as (
    select level, k, treatments, position, count(distinct patient_id) as patients, avg(duration) as duration
    from (
        select *, generate_subscripts(durations, 1) as position, unnest(durations) as duration
        from prefixes
    )
    group by all
)

select
    level,
    k,
    treatments,
    any_value(patients) as patients,
    list(round(duration, 6) order by position) as mean_durations
from positions
group by all
