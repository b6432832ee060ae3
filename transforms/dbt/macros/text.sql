{#- Names and labels come from users, so they reach SQL only through these two. -#}

{% macro name(text) -%}
"{{ text | string | replace('"', '""') }}"
{%- endmacro %}

{% macro text(value) -%}
'{{ value | string | replace("'", "''") }}'
{%- endmacro %}

{#- A list of mappings as a relation. `columns` maps each name to its type. -#}
{% macro listed_rows(rows, columns) -%}
select unnest(from_json({{ text(tojson(rows or [])) }}, {{ text(tojson([columns])) }}), recursive := true)
{%- endmacro %}

{#- Stops the run with a message for the user, when this expression is reached. -#}
{% macro refuse(message) -%}
error('practica: ' || {{ message }})
{%- endmacro %}

{% macro column_types(relation) %}
    {% set types = {} %}
    {% if execute %}
        {% for row in run_query('describe select * from ' ~ relation) %}
            {% do types.update({row[0]: row[1]}) %}
        {% endfor %}
    {% endif %}
    {{ return(types) }}
{% endmacro %}

{#- The names of the fields of a relation's struct column `fields`, in lower case. -#}
{% macro field_names(relation) %}
    {{ return(column_types('(select fields.* from ' ~ relation ~ ')') | map('lower') | list) }}
{% endmacro %}
