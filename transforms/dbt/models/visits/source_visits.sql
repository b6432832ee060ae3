{% set columns = column_types(ref('visit_rows')) %}

with visits as (
    select * replace (arg_max(end_time, decision_time) over (partition by episode_id) as end_time)
    from {{ ref('visit_rows') }}
    where set_aside is null
),

spaced as (
    select
        *,
        (decision_time = end_time) is true as at_end,
        {% set since = 'decision_time - lag(decision_time) over (partition by episode_id order by decision_time)' -%}
        {{ 'epoch' if columns.decision_time == 'TIMESTAMP' }}({{ since }}) as gap,
        -- A chain of additions would be too deep for the parser.
        list_sum([
            {% for covariate in var('covariates') or [] -%}
            (fields.{{ name(covariate.field) }} is null)::tinyint,
            {% endfor -%}
            0::tinyint
        ]) as blanks
    from visits
),

-- The state at a last visit may be why a patient left, so censoring must see it. A row that only
-- closes the record would give censoring away: it is emptier than a visit, or it comes early and
-- nearly everyone has one.
closing as (
    select
        avg(blanks) filter (at_end and gap is not null) > avg(blanks) filter (not at_end) + 0.5
        or count(gap) filter (at_end) > 0.9 * count(distinct episode_id) filter (gap is not null)
            and avg(gap) filter (at_end) < 0.75 * avg(gap) filter (not at_end) as ends_are_no_visits
    from spaced
)

select
    episode_id,
    patient_id,
    decision_time,
    {{ 'decision_time' if columns.decision_time == 'TIMESTAMP' else 'null::timestamp' }} as calendar_time,
    if(at_end, null, action) as action,
    if(at_end, null, propensity) as propensity,
    not at_end as is_decision,
    {% if var('follow_up').outlasts -%}
    at_end and gap is not null and ends_are_no_visits is not true
        and end_reason in ('dropout', 'end_of_data', 'censored') as left_here,
    {% endif -%}
    end_time,
    end_reason,
    written_end,
    {% for column in ('cluster', 'weight') if column in columns %}{{ column }}, {% endfor %}
    true as has_outcome,
    fields
from spaced, closing
