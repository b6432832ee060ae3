{% macro metavision_ventilation(procedures) -%}
select stay_id, starttime, endtime
from {{ procedures }}
where statusdescription is distinct from 'Rewritten' and endtime > starttime
{%- endmacro %}
