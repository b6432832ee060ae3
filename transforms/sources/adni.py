"""The ADNIMERGE table of the Alzheimer's Disease Neuroimaging Initiative."""

from pathlib import Path

import pandas as pd

from practica.study import Study
from practica.table_sources import AdniSource
from practica.transforms.files.locate import table_files
from practica.transforms.files.source_table import SourceTable
from practica.transforms.sources.plan import SourcePlan, StagedTable

NUMBERS = {
    "CDRSB": "cdr_sb",
    "Hippocampus": "hippocampus",
    "AGE": "baseline_age",
    "PTEDUCAT": "education",
    "APOE4": "apoe4",
}
LABELS = {
    "VISCODE": "visit_code",
    "DX": "diagnosis",
    "PTGENDER": "sex",
    "PTMARRY": "marital_status",
}
COVARIATES = ["cdr_band", "previous_mri", "age", "sex", "marital_status", "education", "apoe4"]


def plan(source: AdniSource, study: Study) -> SourcePlan:
    files = table_files(source.path)

    def write(target: Path) -> None:
        table = SourceTable(files, ["RID", "EXAMDATE", *NUMBERS, *LABELS], source)
        pd.DataFrame(
            {
                "patient_id": table.ids("RID"),
                "exam_date": table.times("EXAMDATE", dates_only=True),
                "position": table.frame.index,
                **{ours: table.numbers(theirs) for theirs, ours in NUMBERS.items()},
                **{ours: table.labels(theirs) for theirs, ours in LABELS.items()},
            }
        ).to_parquet(target)

    return SourcePlan(
        folders=("adni",),
        tables=[StagedTable("adnimerge", files, source.without_path(), write)],
        covariates=COVARIATES,
        reward=None,
        cohort_columns=COVARIATES,
        actions=["no MRI", "MRI"],
        visits=("adni_visits", "exam_date"),
        described={
            "cdr_band": ("CDR-SB band", ""),
            "previous_mri": ("previous MRI result", ""),
            "age": ("age", "years"),
            "education": ("education", "years"),
            "apoe4": ("APOE4 alleles", ""),
        },
        variables={
            "duplicates": {"keep": source.duplicates},
            "hippocampus": {"mean": source.hippocampus_mean, "sd": source.hippocampus_sd},
        },
    )
