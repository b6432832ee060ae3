select
    episode_id,
    stage,
    replace(action, 'non-TNF', coalesce(mechanism, 'non-TNF')) as action
from {{ ref('trajectories') }} as decisions
asof left join (
    select patient_id, start_date, max(mechanism) as mechanism
    from {{ ref('drug_records') }}
    where set_aside is null and drug_class = 'non-TNF'
    group by all
) as starts
    on decisions.patient_id = starts.patient_id
    and decisions.decision_time + to_days({{ var('registry').start_days }}) >= starts.start_date
