{%- set trajectories = ref('trajectories') %}
{%- set types = column_types(trajectories) %}
{%- set dated = types.decision_time == 'TIMESTAMP' %}
{%- set history = var('history') %}
{%- set actions = history.actions or (run_query(
    'select distinct action from ' ~ trajectories ~ ' where action is not null order by action'
).columns[0].values() if execute else []) %}

with runs as (
    select
        *,
        -- The stage at which the action now in force was started.
        case when action is distinct from lag(action) over episode then stage end as "run start"
    from {{ trajectories }}
    window episode as (partition by episode_id order by stage)
)

select
    episode_id,
    stage,
    {% for covariate in var('covariates') or [] -%}
    {{ name(covariate.name) }},
    {% endfor -%}
    lag(action) over episode as previous_action,
    coalesce(stage - max("run start") over earlier, 0) as stages_on_action,
    {{ elapsed('lag(decision_time) over episode', 'decision_time', dated) }} as time_since_previous,
    {% for lag in range(1, (history.lags or 0) + 1) -%}
    lag(action, {{ lag + 1 }}) over episode as action__lag{{ lag + 1 }},
    {% endfor -%}
    {% for covariate in var('covariates') or [] -%}
    {% set column = name(covariate.name) -%}
    {% set measured = name(covariate.name ~ '__measured') if covariate.carried else 'decision_time' -%}
    {{ elapsed('max(if(' ~ column ~ ' is not null, ' ~ measured ~ ', null)) over so_far', 'decision_time', dated) }}
        as {{ name(covariate.name ~ '__since') }},
    {% for lag in range(1, history.lags + 1) -%}
    lag({{ column }}, {{ lag }}) over episode as {{ name(covariate.name ~ '__lag' ~ lag) }},
    {% endfor -%}
    {% for aggregate in history.aggregates | unique if types[covariate.name] not in ('VARCHAR', 'BOOLEAN') -%}
    {% set value = aggregate ~ '(' ~ column ~ '::double) over so_far' -%}
    {#- Rounding keeps the order of floating-point sums from showing. #}
    {{ value if aggregate in ('min', 'max') else 'round(' ~ value ~ ' * 1e9) / 1e9' }}
        as {{ name(covariate.name ~ '__' ~ aggregate) }},
    {% endfor -%}
    {% endfor -%}
    {% for action in actions -%}
    coalesce(count_if(action = {{ text(action) }}) over earlier, 0)::integer as {{ name('given__' ~ action) }},
    {% endfor -%}
    year(calendar_time) as calendar_year
from runs
window
    episode as (partition by episode_id order by stage),
    so_far as (partition by episode_id order by stage rows unbounded preceding),
    earlier as (partition by episode_id order by stage rows between unbounded preceding and 1 preceding)
