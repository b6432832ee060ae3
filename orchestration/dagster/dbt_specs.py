"""dbt's models and seeds as Dagster assets."""

import dagster as dg

from practica.orchestration.dagster.run import asset_key
from practica.orchestration.pipeline import Pipeline
from practica.transforms.dbt_project import Node


def dbt_specs(outline: Pipeline) -> list[dg.AssetSpec]:
    """dbt's own tests run inside each build; the checks shown are those that block a run."""
    return [
        dg.AssetSpec(
            asset_key(outline, name),
            deps=[
                *(asset_key(outline, parent) for parent in node.parents),
                *(asset_key(outline, "staged", source) for source in node.sources),
            ],
            description=node.description + (node.sql and f"\n\n```sql\n{node.sql}\n```"),
            metadata={"dagster/column_schema": _columns(node)} if node.columns else {},
            group_name=node.meta.get("layer", "trajectories"),
            code_version=node.checksum,
            kinds={"dbt", "duckdb"},
            skippable=True,
        )
        for name, node in outline.transformation.project.nodes.items()
    ]


def _columns(node: Node) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, "", about) for name, about in node.columns.items()])
