with cultures as (
    select distinct
        subject_id as patient_id,
        coalesce(charttime, chartdate) as culture_time,
        charttime is null as date_only,
        coalesce(charttime, chartdate + interval 1 day) as known_at
    from {{ source('staged', 'cultures') }}
)

select
    stay_id,
    antibiotic_time,
    culture_time,
    if(drug.date_only, culture_time, least(antibiotic_time, culture_time)) as suspected_infection_time,
    greatest(drug.known_at, culture.known_at) as known_at
from {{ ref('antibiotics') }} as drug
join cultures as culture using (patient_id)
where case
    when drug.date_only or culture.date_only
        then antibiotic_time::date - culture_time::date between -1 and 3
    else antibiotic_time <> culture_time
        and antibiotic_time between culture_time - interval 24 hour and culture_time + interval 72 hour
end
-- Taking the culture that was known first means that no later record can change a pair.
qualify row_number() over (
    partition by stay_id, antibiotic_time order by culture.known_at, culture_time
) = 1
