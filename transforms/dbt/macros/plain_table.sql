{#-
    One statement, which DuckDB makes atomic. The adapter's own builds under another name, renames
    twice and drops, and on a small study that takes longer than the models do.
-#}
{% materialization table, adapter='duckdb' %}
    {% set table, existing = this.incorporate(type='table'), load_cached_relation(this) %}
    {% if existing and not existing.is_table %}
        {% do adapter.execute('drop view ' ~ existing) %}
    {% endif %}
    {% set response, _ = adapter.execute('create or replace table ' ~ table ~ ' as (\n' ~ compiled_code ~ '\n)') %}
    {% do store_result('main', response=response) %}
    {{ return({'relations': [table]}) }}
{% endmaterialization %}
