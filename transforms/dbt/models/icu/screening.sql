select stay_id as episode_id, patient_id, rules from {{ ref('entry') }}
