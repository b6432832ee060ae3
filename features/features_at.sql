create macro features_at(requests) as table
with latest as (
    -- Of two episodes with a decision at one time, the later episode counts.
    select patient_id::varchar as patient, decision_time, arg_max((episode_id, stage), episode_id) as found
    from trajectories
    group by all
)

select asked.*, latest.decision_time, history_features.*
from query_table(requests) as asked
asof left join latest
    on asked.patient_id::varchar = latest.patient and asked.time >= latest.decision_time
left join history_features
    on history_features.episode_id = latest.found[1] and history_features.stage = latest.found[2];

comment on macro table features_at is
    'For a table with patient_id and time: the features of the latest decision at or before then.'
