{#- (label, condition) pairs as the list that `screening` holds. An unknown counts as not met. -#}
{% macro rule_list(rules) -%}
[
    {%- for label, condition in rules %}
    {'rule': {{ text(label) }}, 'met': coalesce(({{ condition }})::boolean, false)}{{ ',' if not loop.last }}
    {%- endfor %}
]::struct(rule varchar, met boolean)[]
{%- endmacro %}

{#- A hash of the id alone decides, so nobody changes sides as the data grows. -#}
{% macro in_development(patient_id, split) -%}
(
    ('0x' || left(md5({{ text(split.seed) }} || ':' || {{ patient_id }}), 8))::bigint
    < 4294967296 * {{ split.development_share }}
)
{%- endmacro %}

{#- Level 0 is no dose. Each cut belongs to the level below it. -#}
{% macro dose_level(dose, cuts) -%}
case
    when coalesce({{ dose }}, 0) <= 0 then 0
    else 1 + len(list_filter({{ cuts }}::double[], lambda cut: round({{ dose }}, 6) > cut))
end
{%- endmacro %}
