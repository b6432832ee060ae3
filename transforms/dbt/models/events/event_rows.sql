{{ config(materialized='view') }}

select
    *,
    case
        when patient_id is null then 'no patient id'
        when timed and time is null then 'no time'
    end as set_aside
from {{ source('staged', 'events') }}
