name: practica
config-version: 2
profile: practica

# A source's folders supply source_visits, screening and data_quality; the core does the rest.
model-paths:
  - models/core
  - models/patterns
  - "models/{{ var('folder_1') }}"
  - "models/{{ var('folder_2', 'none_2') }}"
  - "models/{{ var('folder_3', 'none_3') }}"
seed-paths:
  - "seeds/{{ var('folder_1') }}"

flags:
  send_anonymous_usage_stats: false
  version_check: false

models:
  practica:
    +materialized: table
