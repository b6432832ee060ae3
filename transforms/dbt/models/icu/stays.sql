with deaths as (
    select subject_id, min(deathtime) as death_time
    from {{ source('staged', 'admissions') }}
    group by subject_id
),

earlier_stays as (
    select stay_id, rank() over (partition by subject_id order by intime) - 1 as earlier_icu_stays
    from {{ source('staged', 'icustays') }}
)

select
    stay.stay_id,
    stay.subject_id as patient_id,
    stay.hadm_id,
    admission.admittime,
    stay.intime,
    stay.outtime,
    -- Ages over 89 are masked, as 91 or as about 300.
    case when details.age > 90 then 90 else details.age end::double as age,
    patient.gender as sex,
    -- Deaths outside the hospital have a date only, and are placed at its end.
    coalesce(deaths.death_time, patient.dod + interval 1 day) as death_time,
    earlier_stays.earlier_icu_stays,
    details.charting_system,
    details.calendar_time
from {{ source('staged', 'icustays') }} as stay
join earlier_stays using (stay_id)
left join {{ ref('stay_details') }} as details using (stay_id)
left join {{ source('staged', 'patients') }} as patient using (subject_id)
left join {{ source('staged', 'admissions') }} as admission using (subject_id, hadm_id)
left join deaths using (subject_id)
