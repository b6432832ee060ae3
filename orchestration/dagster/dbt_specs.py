"""dbt's models and seeds as Dagster assets."""

import dagster as dg

from practica.fingerprint import fingerprint
from practica.orchestration.dagster.run import asset_key
from practica.orchestration.pipeline import Pipeline


def dbt_specs(outline: Pipeline) -> list[dg.AssetSpec]:
    """dbt's own tests run inside each build; the checks shown are those that block a run."""
    return [
        dg.AssetSpec(
            asset_key(outline, name),
            deps=[
                *(asset_key(outline, parent) for parent in node.parents),
                *(asset_key(outline, "staged", source) for source in node.sources),
            ],
            group_name=node.meta.get("layer", "trajectories"),
            code_version=fingerprint(node.code),
            kinds={"dbt", "duckdb"},
            skippable=True,
        )
        for name, node in outline.transformation.project.nodes.items()
    ]


def described_by_dbt(specs: list[dg.AssetSpec], outline: Pipeline) -> list[dg.AssetSpec]:
    """With their SQL and columns. That loads much of dbt, and a run does not need it."""
    from dagster_dbt import DagsterDbtTranslator

    translator, nodes = DagsterDbtTranslator(), outline.transformation.project.manifest["nodes"]
    named = {node["name"]: node for node in nodes.values()}
    return [
        spec.replace_attributes(
            description=translator.get_description(named[spec.key.path[-1]]),
            metadata=translator.get_metadata(named[spec.key.path[-1]]),
        )
        for spec in specs
    ]
