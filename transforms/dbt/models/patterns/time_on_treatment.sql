with times as (
    select
        level,
        treatment,
        duration,
        count(*) as leaving,
        count_if(ended_by <> 'censored') as stopped
    from {{ ref('treatment_lines') }}
    group by all
),

risk_sets as (
    select *, sum(leaving) over (partition by level, treatment order by duration desc)::bigint as at_risk
    from times
)

select
    level,
    treatment,
    duration,
    at_risk,
    stopped::bigint as stopped,
    round(product(1 - stopped / at_risk) over (partition by level, treatment order by duration), 9) as still_on
from risk_sets
