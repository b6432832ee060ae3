{{ flag_repeats(source('staged', 'visits'), ['episode_id', 'decision_time'], var('duplicates')) }}
