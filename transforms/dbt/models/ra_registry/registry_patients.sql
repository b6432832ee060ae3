with unique_rows as (
    {{ flag_repeats(source('staged', 'patients'), ['patient_id'], var('duplicates')) }}
)

select
    * exclude (set_aside),
    case
        when set_aside is not null then set_aside
        when patient_id is null then 'no patient id'
        when count_if(set_aside is null) over (partition by patient_id) > 1 then {{ refuse(text(
            'The patient table has different rows with one patient_id. Correct them, or set '
            ~ 'source.duplicates to first or last.'
        )) }}
    end as set_aside
from unique_rows
