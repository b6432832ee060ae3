{#-
    A table made from `trajectories` a few episodes at a time, and stored in episode and stage
    order. Memory then depends on the batch and not on the cohort. The model must treat each episode
    by itself, and name `trajectories` once, before any text of a user's.
-#}
{% materialization in_batches, adapter='duckdb' %}
    {#- About 30 MB of values, which the features and their sorting multiply some fifteen times. #}
    {% set cells = 4000000 %}
    {% set table = this.incorporate(type='table') %}
    {% set trajectories = this.replace_path(identifier='trajectories') | string %}
    {% set rows = cells // (column_types(trajectories) | length) %}
    {% set starts = run_query(
        'select distinct episode_id from (select episode_id, row_number() over (order by episode_id) as position'
        ~ ' from ' ~ trajectories ~ ') where position % ' ~ rows ~ ' = 0 order by episode_id'
    ).columns[0].values() | list %}

    {% for start in [none] + starts %}
        {% set bounds = ['true'] %}
        {% if not loop.first %}{% do bounds.append('episode_id >= ' ~ text(start)) %}{% endif %}
        {% if not loop.last %}{% do bounds.append('episode_id < ' ~ text(loop.nextitem)) %}{% endif %}
        {% set batch = '(from ' ~ trajectories ~ ' where ' ~ bounds | join(' and ') ~ ')' %}
        {% call statement('main') %}
            {{ 'create or replace table ' ~ table ~ ' as' if loop.first else 'insert into ' ~ table }}
            from ({{ compiled_code | replace(trajectories, batch, 1) }}) order by episode_id, stage
        {% endcall %}
    {% endfor %}
    {% do adapter.commit() %}
    {{ return({'relations': [table]}) }}
{% endmaterialization %}
