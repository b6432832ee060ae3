{% set trajectories = ref('trajectories') %}
{%- set types = column_types(trajectories) %}
{%- set dated = types.decision_time == 'TIMESTAMP' %}
{%- set history = var('history') %}
{%- set covariates = var('covariates') or [] %}
{%- set actions = history.actions or (run_query(
    'select distinct action from ' ~ trajectories ~ ' where action is not null order by action'
).columns[0].values() if execute else []) %}
{%- set lags = range(1, (history.lags or 0) + 1) %}

{#- Each entry is a column of the state: its name, its value at stage 1, and its value after that. #}
{%- set state = [
    ('action0', 'action', 'now.action'),
    ('moment', 'decision_time', 'now.decision_time'),
    ('previous_moment', 'if(false, decision_time, null)', 'before.moment'),
    ('calendar_year', 'year(calendar_time)', 'year(now.calendar_time)'),
    ('run_start', 'if(action is not null, stage, null)',
        'if(now.action is distinct from before.action0, now.stage, before.run_start)'),
    ('stages_on_action', '0', 'coalesce(now.stage - before.run_start, 0)'),
] %}
{%- for lag in range(1, lags | length + 2) %}
    {%- do state.append(('action' ~ lag, 'if(false, action, null)', 'before.action' ~ (lag - 1))) %}
{%- endfor %}
{%- for action in actions %}
    {%- set given = 'given' ~ loop.index %}
    {%- do state.append((given, '0', 'before.' ~ given ~ ' + (before.action0 is not distinct from ' ~ text(action) ~ ')::integer')) %}
{%- endfor %}
{%- for covariate in covariates %}
    {%- set x, value = 'x' ~ loop.index ~ '_', 'now.' ~ name(covariate.name) %}
    {%- set measured = 'now.' ~ (name(covariate.name ~ '__measured') if covariate.carried else 'decision_time') %}
    {%- set seen = 'if(' ~ value ~ ' is not null, ' ~ measured ~ ', null)' %}
    {%- do state.append((x ~ 0, value, value)) %}
    {%- do state.append((x ~ 'seen', seen, 'greatest(before.' ~ x ~ 'seen, ' ~ seen ~ ')')) %}
    {%- for lag in lags %}
        {%- do state.append((x ~ lag, 'if(false, ' ~ value ~ ', null)', 'before.' ~ x ~ (lag - 1))) %}
    {%- endfor %}
    {%- if types[covariate.name] not in ('VARCHAR', 'BOOLEAN') %}
        {%- set number = value ~ '::double' %}
        {%- for aggregate, better in (('max', 'greatest'), ('min', 'least')) if aggregate in history.aggregates %}
            {%- do state.append((x ~ aggregate, number, better ~ '(before.' ~ x ~ aggregate ~ ', ' ~ number ~ ')')) %}
        {%- endfor %}
        {%- if 'mean' in history.aggregates or 'sum' in history.aggregates %}
            {%- set known, amount = '(' ~ value ~ ' is not null)::integer', 'coalesce(' ~ number ~ ', 0)' %}
            {%- do state.append((x ~ 'count', known, 'before.' ~ x ~ 'count + ' ~ known)) %}
            {%- do state.append((x ~ 'sum', amount, 'before.' ~ x ~ 'sum + ' ~ amount)) %}
        {%- endif %}
    {%- endif %}
{%- endfor %}

-- A decision's state is made from its own row and the state before, so it cannot see a later one.
-- Windows would say the same, at three times the time and with megabytes of memory for each column.
with recursive visits as not materialized (
    select * from {{ trajectories }}
),

states as (
    select
        episode_id,
        stage,
        {% for column, first, _ in state -%}
        {{ first }} as {{ column }},
        {% endfor %}
    from visits as now
    where stage = 1
    union all
    select
        now.episode_id,
        now.stage,
        {% for _, _, later in state -%}
        {{ later }},
        {% endfor %}
    from states as before
    join visits as now on now.episode_id = before.episode_id and now.stage = before.stage + 1
)

select
    episode_id,
    stage,
    {% for covariate in covariates -%}
    x{{ loop.index }}_0 as {{ name(covariate.name) }},
    {% endfor -%}
    action1 as previous_action,
    stages_on_action,
    {{ elapsed('previous_moment', 'moment', dated) }} as time_since_previous,
    {% for lag in lags -%}
    action{{ lag + 1 }} as action__lag{{ lag + 1 }},
    {% endfor -%}
    {% for covariate in covariates -%}
    {% set x = 'x' ~ loop.index ~ '_' -%}
    {{ elapsed(x ~ 'seen', 'moment', dated) }} as {{ name(covariate.name ~ '__since') }},
    {% for lag in lags -%}
    {{ x }}{{ lag }} as {{ name(covariate.name ~ '__lag' ~ lag) }},
    {% endfor -%}
    {% for aggregate in history.aggregates | unique if types[covariate.name] not in ('VARCHAR', 'BOOLEAN') -%}
    {% if aggregate in ('min', 'max') -%}
    {{ x }}{{ aggregate }}
    {%- else -%}
    {#- Rounding keeps the last bits of floating-point sums from showing. -#}
    round({{ x }}sum / {{ 'nullif(' ~ x ~ 'count, 0)' if aggregate == 'mean' else 'if(' ~ x ~ 'count > 0, 1, null)' }} * 1e9) / 1e9
    {%- endif %} as {{ name(covariate.name ~ '__' ~ aggregate) }},
    {% endfor -%}
    {% endfor -%}
    {% for action in actions -%}
    given{{ loop.index }} as {{ name('given__' ~ action) }},
    {% endfor -%}
    calendar_year
from states
