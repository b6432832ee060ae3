{%- set words -%}
' ' || trim(regexp_replace(lower(strip_accents(written)), '(\pL+|\d+)|.', ' \1 ', 'g')) || ' '
{%- endset %}

with listed as (
    select name as written, drug_class, lasts_days, mechanism, false as from_study from {{ ref('drug_names') }}
    union all
    select name, drug_class, 0, drug_class, true
    from ({{ listed_rows(var('extra_drugs'), {'name': 'varchar', 'drug_class': 'varchar'}) }})
),

names as (
    select *, regexp_replace({{ words }}, ' +', ' ', 'g') as name from listed
),

cells as (
    select written as drug, regexp_replace({{ words }}, ' +', ' ', 'g') as words
    from (select distinct drug as written from {{ source('staged', 'drugs') }})
),

-- Whole words match, so "Humira 40mg" and "adalimumab-atto" both find their drug. A numeric code
-- must be the whole cell, or it would match a dose.
found as (
    select *
    from cells
    join names on if(regexp_matches(name, '\pL'), contains(words, name), words = name)
),

-- The study's name replaces a built-in one that it contains.
matched as (
    select drug, drug_class, lasts_days, mechanism
    from found
    anti join found as own
        on found.drug = own.drug and own.from_study and not found.from_study
        and contains(own.name, found.name) and own.drug_class <> found.drug_class
),

classes as (
    select drug, drug_class, max(lasts_days) as lasts_days, min(mechanism) as mechanism
    from matched
    group by drug, drug_class
    qualify drug_class <> 'not a DMARD' or count(*) over (partition by drug) = 1
)

select
    patient_id,
    drug,
    drug_class,
    start_date,
    stop_date,
    lasts_days,
    mechanism,
    drug_class in ('TNF', 'non-TNF', 'JAK') as is_advanced,
    case
        when patient_id is null then 'no patient id'
        when patient_id not in (select patient_id from {{ ref('registry_patients') }} where set_aside is null)
            then 'patient is not in the patient table'
        when drug_class is null then 'drug name not recognised; see unmapped_drugs'
        when drug_class = 'not a DMARD' then 'not a DMARD'
        when start_date is null then 'no start date'
        when stop_date < start_date then 'stops before it starts'
    end as set_aside
from {{ source('staged', 'drugs') }}
left join classes using (drug)
