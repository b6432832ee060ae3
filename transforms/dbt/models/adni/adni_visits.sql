with unique_rows as (
    {{ flag_repeats(source('staged', 'adnimerge'), ['patient_id', 'exam_date'], var('duplicates')) }}
),

usable as (
    select
        * exclude (set_aside),
        -- The protocol's month: real visits fall some weeks to either side of it.
        case
            when lower(visit_code) = 'bl' then 0
            else try_cast(regexp_extract(lower(visit_code), '^m(\d+)$', 1) as integer)
        end as month,
        coalesce(set_aside, case
            when patient_id is null or exam_date is null then 'no patient id or date'
            when month is null then 'visit code is neither bl nor a month'
            when cdr_sb is null or diagnosis is null then 'no CDR-SB or no diagnosis'
        end) as set_aside
    from unique_rows
),

spaced as (
    select
        *,
        month - lag(month) over (partition by patient_id, set_aside order by exam_date) as gap
    from usable
)

select
    * exclude (set_aside, gap),
    coalesce(set_aside, case
        when max(gap) over (partition by patient_id, set_aside order by exam_date) > 6
            then 'after a gap of more than 6 months'
    end) as set_aside
from spaced
