{{ config(materialized='view') }}

with arterial as (
    select distinct subject_id, specimen_id, charttime
    from {{ source('staged', 'labevents') }}
    where itemid in (select item_id from {{ ref('items') }} where concept = 'specimen')
        and upper(value) in ('ART', 'ART.')
),

labs as (
    select labs.*, arterial.subject_id is not null as is_arterial
    from {{ source('staged', 'labevents') }} as labs
    left join arterial
        on labs.subject_id = arterial.subject_id
        and labs.charttime = arterial.charttime
        and labs.specimen_id is not distinct from arterial.specimen_id
)

select
    'chartevents' as source_table,
    stay_id,
    itemid,
    charttime as charted_at,
    charttime as known_at,
    -- A verbal score of 0 stands for "intubated", which is charted as 1 with this text.
    if(value in ('No Response-ETT', '1.0 ET/Trach'), 0, valuenum) as value,
    valueuom as charted_unit,
    error = 1 as is_error,
    true as is_arterial
from {{ source('staged', 'chartevents') }}

union all

select 'outputevents', stay_id, itemid, charttime, charttime, try_cast(value as double), valueuom, error = 1, true
from {{ source('staged', 'outputevents') }}

union all

-- A result exists from when it was stored, not from when the blood was drawn.
select
    'labevents', stay_id, itemid, charttime, greatest(charttime, storetime), valuenum, valueuom, false, is_arterial
from labs
join {{ ref('stays') }} as stays on labs.subject_id = stays.patient_id
where coalesce(charttime between intime - interval 48 hour and outtime, true)
