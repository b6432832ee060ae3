{% set measures = var('measures') %}
{% set events, grid = ref('event_rows'), ref('event_grid') %}
{% set dated = column_types(grid).decision_time == 'TIMESTAMP' %}
{% set columns = [] %}
{% for role in ('covariates', 'outcomes') if execute %}
    {% for label, measure in measures[role].items() %}
        {% do columns.append((label, measure, role == 'covariates')) %}
    {% endfor %}
{% endfor %}

with
{% for label, measure, before in columns -%}
measure_{{ loop.index }} as (
    {{ event_measure(events, grid, measure, label, before, dated) }}
),
{% endfor %}

{% if execute -%}
given as (
    {{ event_measure(events, grid, measures.action, 'the action', false, dated) }}
),

-- An event without a value, or two treatments at the deciding moment, is no definite action.
recorded as (
    select
        grid.patient_id,
        grid.stage,
        count(value) = 0 as is_unknown,
        {% if measures.action.summary in ('first', 'last') -%}
        {% set order = 'time' if measures.action.summary == 'first' else 'time desc' -%}
        typeof(min(value)) = 'VARCHAR'
        and first(value order by {{ order }}, value) <> first(value order by {{ order }}, value desc)
        {%- else %}false{% endif %} as is_tied
    from {{ grid }} as grid
    join ({{ picked_events(events, measures.action) }}) as picked
        on grid.patient_id = picked.patient_id
        and picked.time >= grid.decision_time
        and (picked.time < grid.next_time or grid.next_time is null)
    group by all
),

actions as (
    select
        patient_id,
        stage,
        is_unknown,
        is_tied,
        {% if measures.action.labels -%}
        [{% for label in measures.action.labels %}{{ text(label) }}, {% endfor %}][
            1 + {{ dose_level('value::double', measures.action.cuts) }}
        ]
        {%- else -%}
        coalesce(regexp_replace(value::varchar, '^(-?\d+)\.0$', '\1'), 'none')
        {%- endif %} as label
    from given
    left join recorded using (patient_id, stage)
)
{%- endif %}

select
    patient_id as episode_id,
    patient_id,
    decision_time,
    {{ 'decision_time' if dated else 'null::timestamp' }} as calendar_time,
    case
        when is_tied then {{ refuse(text(
            'The action table has different treatments for one patient at one time. Pick the rows '
            ~ 'with source.action.where, or give each combination one row and label.'
        )) }}
        when is_unknown then null
        {% for old, new in (measures.action.relabel if execute else {}).items() -%}
        when actions.label = {{ text(old) }} then {{ text(new) }}
        {% endfor -%}
        when true then actions.label
    end as action,
    {{ (measures.action.probability if execute) or 'null' }}::double as propensity,
    interruption as end_reason,
    coalesce(interruption = 'death', true) as has_outcome,
    struct_pack(
        {% for label, measure, before in columns -%}
        {{ name(label) }} := measure_{{ loop.index }}.value,
        {% if before and measure.summary == 'last' and not measure.static -%}
        {{ name(label ~ '__measured') }} := measure_{{ loop.index }}.measured,
        {% endif -%}
        {% endfor -%}
        "patient row" := patient_id
    ) as fields
from {{ grid }}
join actions using (patient_id, stage)
{% for column in columns -%}
join measure_{{ loop.index }} using (patient_id, stage)
{% endfor %}
