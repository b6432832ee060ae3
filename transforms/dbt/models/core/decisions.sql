with ordered as (
    select
        *,
        row_number() over visits as stage,
        lead(fields) over visits as next_fields,
        lead(true) over visits is null as is_last
    from {{ ref('source_visits') }}
    window visits as (partition by episode_id order by decision_time, action)
),

rewarded as (
    select *, case when has_outcome then ({{ var('reward').sql or 'null' }})::double end as reward
    from ordered
)

select
    * exclude (next_fields, has_outcome, end_reason),
    coalesce(
        arg_max(end_reason, stage) over episode,
        case
            {% if var('reward').sql -%}
            when not bool_or(is_last and reward is not null) over episode then 'censored'
            {% endif -%}
            when true then 'completed'
        end
    ) as end_reason
from rewarded
window episode as (partition by episode_id)
