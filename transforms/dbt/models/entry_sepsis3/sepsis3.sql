with qualifying as (
    select
        stay_id,
        suspected_infection_time,
        antibiotic_time,
        culture_time,
        hour_end as sofa_time,
        sofa,
        greatest(known_at, hour_end) as met_at
    from {{ ref('suspected_infections') }}
    join {{ ref('sofa_hourly') }} using (stay_id)
    join {{ ref('stays') }} using (stay_id)
    where sofa >= 2
        and hour_end > intime
        and hour_end between suspected_infection_time - interval 48 hour
            and suspected_infection_time + interval 24 hour
)

select * exclude (met_at), min(met_at) over (partition by stay_id) as known_at
from qualifying
qualify row_number() over (
    partition by stay_id order by suspected_infection_time, antibiotic_time, culture_time, sofa_time
) = 1
order by stay_id
