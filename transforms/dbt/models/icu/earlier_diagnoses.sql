-- Codes are assigned after discharge, so a stay knows only those of admissions already over.
select distinct stays.stay_id, codes.icd_code, coalesce(codes.icd_version, 9) as icd_version
from {{ ref('stays') }} as stays
join {{ source('staged', 'admissions') }} as admissions
    on stays.patient_id = admissions.subject_id
    and admissions.hadm_id <> stays.hadm_id
    and admissions.dischtime <= stays.admittime
join {{ source('staged', 'diagnoses') }} as codes on admissions.hadm_id = codes.hadm_id
