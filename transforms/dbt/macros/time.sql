{% macro hours(amount) -%}
to_microseconds(round(({{ amount }})::double * 3600e6)::bigint)
{%- endmacro %}

{#- date_diff counts boundaries crossed, so lengths of time are always subtractions. -#}
{% macro hours_between(earlier, later) -%}
((epoch_us({{ later }}) - epoch_us({{ earlier }})) / 3600e6)
{%- endmacro %}

{#- The same in days on an axis of dates, and in its own unit on an axis of numbers. -#}
{% macro elapsed(earlier, later, dated) -%}
{{ hours_between(earlier, later) ~ ' / 24' if dated else later ~ ' - ' ~ earlier }}
{%- endmacro %}

{#- The end of the half-open clock hour that holds a time: 10:00 and 10:59 both give 11:00. -#}
{% macro hour_end(time) -%}
(date_trunc('hour', {{ time }}) + interval 1 hour)
{%- endmacro %}

{#- A length of time on an axis of dates (in days) or of numbers (in their own unit). -#}
{% macro span(amount, dated) -%}
{{ hours('(' ~ amount ~ ') * 24') if dated else '(' ~ amount ~ ')' }}
{%- endmacro %}
