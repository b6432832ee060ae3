"""The steps after dbt. Each is a plain function that fills one folder."""
