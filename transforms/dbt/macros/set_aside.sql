{#-
    The rows of a relation with the column `set_aside`: why a repeated row is dropped, or NULL.
    Different rows with one key all stay, for the data checks to report, unless the study says
    which to keep. `position` tells the rows apart.
-#}
{% macro flag_repeats(relation, key, duplicates) -%}
with repeated_keys as (
    select {{ key | join(', ') }} from {{ relation }} group by all having count(*) > 1
),

-- Comparing whole rows is slow, and only rows that share a key can be alike.
copies as (
    select
        {{ key | join(', ') }},
        position,
        row_number() over (
            partition by struct_pack(*columns(* exclude (position)))
            order by position {{ 'desc' if duplicates.keep == 'last' }}
        ) > 1 as is_copy
    from {{ relation }} as own
    semi join repeated_keys on {% for column in key -%}
        own.{{ column }} is not distinct from repeated_keys.{{ column }}{{ ' and ' if not loop.last }}
    {%- endfor %}
),

flagged as (
    select
        position,
        case
            when is_copy then 'repeats another row'
            {% if duplicates.keep -%}
            when {{ key | join(' is not null and ') }} is not null and row_number() over (
                partition by {{ key | join(', ') }}
                order by position {{ 'desc' if duplicates.keep == 'last' }}
            ) > 1 then 'differs from the {{ duplicates.keep }} row for this key, which was kept'
            {%- endif %}
        end as set_aside
    from copies
)

select * from {{ relation }} left join flagged using (position)
{%- endmacro %}

{#- One block of `data_quality`. `source_table` and `subject` are SQL. -#}
{% macro count_set_aside(relation, source_table, subject="'row'", reason='set_aside') -%}
select
    {{ source_table }} as source_table,
    {{ subject }} as subject,
    {{ reason }} as reason,
    count(*) as rows
from {{ relation }}
where {{ reason }} is not null
group by all
{%- endmacro %}

{#- Charted spellings of a unit, reduced to what matters: "Deg. F", "°F" and "?F" all give f. -#}
{% macro unit_key(unit) -%}
regexp_replace(replace(lower({{ unit }}), 'µ', 'mc'), 'deg|[^a-z0-9%]', '', 'g')
{%- endmacro %}
