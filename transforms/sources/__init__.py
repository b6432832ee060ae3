"""Per kind of source: which files to stage as Parquet, and what dbt needs to know."""
