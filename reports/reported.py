"""All of a study that the report may show."""

from dataclasses import dataclass, fields

from practica.study.behavior import BehaviorSettings
from practica.study.evaluation import Evaluation
from practica.study.policies import ListedPolicy
from practica.study.study import Study
from practica.transforms.sources.traits import SourceTraits


@dataclass(frozen=True)
class Reported:
    """After the first two, these are the study's settings of the same names."""

    traits: SourceTraits
    evaluates_everyone: bool
    name: str
    simulated: bool
    min_cell_size: int
    development_share: float
    behavior_models: list[BehaviorSettings]
    compare_states: bool
    policies: list[ListedPolicy]
    repeats: int
    evaluation: Evaluation
    period: str | None

    @classmethod
    def of(cls, study: Study, traits: SourceTraits, everyone: bool) -> Reported:
        return cls(traits, everyone, *(getattr(study, field.name) for field in fields(cls)[2:]))
