{% set axes = var('axes') or [] %}
{% set grid, doses = ref('decision_grid'), ref('doses') %}

with overlapping as (
    select
        stay_id,
        stage,
        concept,
        rate,
        bolus,
        greatest(starttime, decision_time) as starttime,
        least(endtime, next_time) as endtime
    from {{ grid }}
    join {{ doses }} as doses using (stay_id)
    where set_aside is null
        and doses.starttime < next_time
        and if(rate is null, doses.starttime >= decision_time, doses.endtime > decision_time)
)

{% for axis in axes -%}
, drugs_{{ loop.index }} as (
    select *, case concept
        {% for drug, factor in axis.drugs.items() -%}
        when {{ text(drug) }} then {{ factor }}::double
        {% endfor -%}
    end as factor
    from overlapping
    where factor is not null
),

axis_{{ loop.index }} as (
    {% if axis.kind == 'volume' -%}
    select
        stay_id,
        stage,
        sum(factor * coalesce(bolus, rate * {{ hours_between('starttime', 'endtime') }})) as dose
    from drugs_{{ loop.index }}
    group by all
    {%- else -%}
    -- The combined rate can only peak at a moment when some infusion starts.
    select stay_id, stage, max(dose) as dose
    from (
        select stay_id, stage, moment, {{ axis.combine }}(factor * rate) as dose
        from (select distinct stay_id, stage, starttime as moment from drugs_{{ loop.index }})
        join drugs_{{ loop.index }} using (stay_id, stage)
        where starttime <= moment and moment < endtime
        group by all
    )
    group by all
    {%- endif %}
)
{% endfor %}

select
    stay_id,
    stage,
    {% for axis in axes -%}
    round(coalesce(axis_{{ loop.index }}.dose, 0), 6) as {{ name(axis.name ~ '_dose') }},
    {% endfor %}
from {{ grid }}
{% for axis in axes -%}
left join axis_{{ loop.index }} using (stay_id, stage)
{% endfor %}
