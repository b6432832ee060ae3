with records as (
    select * from {{ ref('drug_records') }} where set_aside is null
),

neighbours as (
    select
        record.patient_id,
        record.drug_class,
        record.is_advanced,
        record.start_date,
        record.stop_date,
        record.lasts_days,
        min(later.start_date) filter (
            later.drug_class = record.drug_class and later.start_date > record.stop_date
        ) as restart_date,
        min(later.start_date) filter (
            record.is_advanced and later.is_advanced and later.drug_class <> record.drug_class
        ) as replaced_date
    from records as record
    left join records as later
        on record.patient_id = later.patient_id and later.start_date > record.start_date
    group by all
)

select
    patient_id,
    drug_class,
    is_advanced,
    start_date,
    -- Use that is only implied, by an empty stop date or a long-acting dose, ends when another
    -- advanced class starts. The end is exclusive.
    greatest(
        stop_date + interval 1 day,
        least(replaced_date, if(stop_date is null, 'infinity', start_date + to_days(lasts_days)))
    ) as end_date,
    case
        when restart_date <= stop_date + to_days({{ var('registry').gap_days }})
            and restart_date < coalesce(replaced_date, 'infinity')
            then restart_date
    end as bridged_to
from neighbours
