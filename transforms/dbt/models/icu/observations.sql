with converted as not materialized (
    select
        observed.*,
        conversions.* exclude (source_table, itemid, charted_unit),
        round((value - subtract) * factor, 6) as plain_value,
        -- FiO2 is charted both as a fraction and as a percentage.
        if(concept = 'fio2' and plain_value <= 1, round(plain_value * 100, 4), plain_value) as checked_value
    from {{ ref('observation_rows') }} as observed
    join {{ ref('item_conversions') }} as conversions
        on observed.source_table = conversions.source_table
        and observed.itemid = conversions.itemid
        and observed.charted_unit is not distinct from conversions.charted_unit
),

checked as not materialized (
    select
        source_table,
        stay_id,
        concept,
        charted_at,
        known_at,
        checked_value * multiplier as value,
        max_jump,
        case
            when is_error then 'marked as an error'
            when stay_id is null or charted_at is null then 'no stay or no time'
            when converted.value is null then 'no number'
            when not is_known_unit then 'unknown unit'
            when checked_value not between low and high then 'outside the plausible range'
            when concept = 'pao2' and not is_arterial then 'not an arterial sample'
        end as set_aside
    from converted
)

select * exclude (max_jump) from checked where max_jump is null

union all

select
    * exclude (max_jump, set_aside),
    coalesce(set_aside, case
        when abs(value - quantile_disc(value, 0.5) over earlier) > max_jump
            then 'jumps too far from earlier values'
    end)
from checked
where max_jump is not null
window earlier as (
    partition by stay_id, concept, set_aside order by known_at, value
    rows between unbounded preceding and 1 preceding
)
