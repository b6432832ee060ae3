"""A dbt-duckdb plugin that lets dbt's connection read staged files and seeds, and nothing else."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from practica.transforms.database import literal


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self.paths = plugin_config["paths"]

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        # The order matters, so these cannot be options of the profile.
        conn.execute("set global TimeZone = 'UTC'")
        conn.execute(f"set allowed_paths = [{', '.join(map(literal, self.paths))}]")
        conn.execute("set enable_external_access = false")
