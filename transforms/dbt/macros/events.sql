{#- The usable rows that a study's `table`, `where` and `value` pick from the staged events. -#}
{% macro picked_events(relation, rows) -%}
select patient_id, time, {{ rows.value or 'true' }} as value
from {{ relation }}
where {{ rows.part }} is not null and set_aside is null and ({{ rows.where or 'true' }})::boolean
{%- endmacro %}

{#-
    One value per decision of `grid`. With `before`, it comes from the half-open window that ends
    at the decision; otherwise from the decision until the next.
-#}
{% macro event_measure(events, grid, measure, label, before, dated) -%}
with picked as (
    select * from ({{ picked_events(events, measure) }}) where value is not null
)

{% if measure.static and measure.summary in ('first', 'last') -%}
select
    patient_id,
    stage,
    case
        when count(distinct value) > 1 then {{ refuse(text(
            measure.table ~ ' has different values of ' ~ label ~ ' for one patient. '
            ~ 'Pick the rows with where, or give a summary such as max.'
        )) }}
        else max(value)
    end as value
from {{ grid }}
left join picked using (patient_id)
group by all
{%- elif before and measure.summary == 'last' -%}
select
    grid.patient_id,
    grid.stage,
    latest.time as measured,
    case
        when {{ 'latest.time >= grid.decision_time - ' ~ span(measure.carry, dated) if measure.carry else 'true' }}
            then latest.value
    end as value
from {{ grid }} as grid
asof left join (select patient_id, time, max(value) as value from picked group by all) as latest
    on grid.patient_id = latest.patient_id and grid.decision_time > latest.time
{%- else -%}
select
    grid.patient_id,
    grid.stage,
    {{ {
        'first': 'first(value order by time, value desc)',
        'last': 'first(value order by time desc, value desc)',
        'mean': 'round(avg(value::double), 9)',
        'sum': 'coalesce(round(sum(value::double), 9), 0)',
        'count': 'count(value)',
        'min': 'min(value)',
        'max': 'max(value)',
    }[measure.summary] }} as value
from {{ grid }} as grid
left join picked
    on grid.patient_id = picked.patient_id
    {% if measure.static -%}
    {% elif before -%}
    and picked.time < grid.decision_time
    {{ 'and picked.time >= grid.decision_time - ' ~ span(measure.carry, dated) if measure.carry }}
    {% else -%}
    and picked.time >= grid.decision_time
    and (picked.time < grid.next_time or grid.next_time is null)
    {% endif %}
group by all
{%- endif %}
{%- endmacro %}
