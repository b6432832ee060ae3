with names as (
    select name, drug_class, lasts_days, false as from_study from {{ ref('drug_names') }}
    union all
    select name, drug_class, 0, true
    from ({{ listed_rows(var('extra_drugs'), {'name': 'varchar', 'drug_class': 'varchar'}) }})
),

-- Whole words match, so "Humira 40mg" and "adalimumab-atto" both find their drug.
matched as (
    select drug, drug_class, lasts_days
    from (select distinct drug from {{ source('staged', 'drugs') }})
    join names on contains(
        ' ' || regexp_replace(lower(strip_accents(drug)), '[^\pL]+', ' ', 'g') || ' ',
        ' ' || trim(regexp_replace(lower(strip_accents(name)), '[^\pL]+', ' ', 'g')) || ' '
    ) and (regexp_matches(name, '^[^0-9]+$') or contains(lower(drug), lower(name)))
    qualify from_study = max(from_study) over (partition by drug)
),

classes as (
    select drug, drug_class, max(lasts_days) as lasts_days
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
    drug_class in ('TNF', 'non-TNF', 'JAK') as is_advanced,
    case
        when patient_id is null then 'no patient id'
        when drug_class is null then 'drug name not recognised; see unmapped_drugs'
        when drug_class = 'not a DMARD' then 'not a DMARD'
        when start_date is null then 'no start date'
        when stop_date < start_date then 'stops before it starts'
    end as set_aside
from {{ source('staged', 'drugs') }}
left join classes using (drug)
