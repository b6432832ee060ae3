"""The `source` section of a study whose data is a researcher's own tables."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from practica.settings import (
    MAX_ACTIONS,
    MAX_COVARIATES,
    MAX_STAGES,
    DataPath,
    Settings,
    Text,
    require_distinct,
)

EndReason = Literal[
    "death", "discharge", "horizon", "completed", "dropout", "end_of_data", "censored"
]
DAYS = {"min": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0}


DURATION = r"^(\d+(?:\.\d+)?) *(min|h|d|w)(?:utes?|ours?|ays?|eeks?)?$"


def amount_of(duration: float | str | None) -> float | None:
    """A number as it is, and text such as 4h in days."""
    if not isinstance(duration, str):
        return duration
    ((number, unit),) = re.findall(DURATION, duration)
    return float(number) * DAYS[unit]


def _duration(value: float | str) -> float | str:
    if (isinstance(value, str) and not re.match(DURATION, value)) or not (
        amount_of(value) or 0
    ) > 0:
        raise ValueError("give a number above 0, with or without a unit: 7, 30min, 4h, 7d or 2w")
    return value


def _increasing(cuts: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise([0, *cuts])):
        raise ValueError("cuts must be above 0 and increasing")
    return cuts


def _named(value: Any) -> Any:
    return {name: name for name in value} if isinstance(value, list) else value


Duration = Annotated[float | str, Field(union_mode="left_to_right"), AfterValidator(_duration)]
Cuts = Annotated[list[float], AfterValidator(_increasing), Field(max_length=MAX_ACTIONS - 2)]
Covariates = Annotated[list[Text], Field(max_length=MAX_COVARIATES)]


class FileSource(Settings):
    """How to read the files. Each setting here is needed only when a message asks for it."""

    path: DataPath
    """The data, relative to the study file."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates such as 01/02/03."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    sheet: str | None = None
    """The workbook's sheet, if several hold the columns."""
    missing: list[str] | dict[str, list[str]] = Field(default_factory=list)
    """Further spellings of a missing value, such as -99: for all columns but ids, or by column."""
    categorical: list[Text] = Field(default_factory=list)
    """Columns to treat as categories although they look like numbers or dates."""
    duplicates: Literal["first", "last"] | None = None
    """Which to keep of two different rows for one visit. By default the run stops."""
    relabel: dict[str, Text] = Field(default_factory=dict)
    """New labels for actions, to merge spellings or to group treatments."""

    @model_validator(mode="after")
    def _actions_can_be_relabelled(self) -> Self:
        if self.relabel and isinstance(self, RegistrySource | AdniSource):
            raise ValueError("this kind of source has fixed actions, so it takes no relabel")
        return self

    def without_path(self) -> dict[str, Any]:
        """What a result depends on besides the files' contents."""
        return self.model_dump(exclude={"path"})


class VisitsSource(FileSource):
    """One row per patient and visit."""

    kind: Literal["visits"]
    patient: Text
    time: Text
    """A date, a timestamp or a number."""
    action: Text
    """What was given from this visit until the next."""
    covariates: Covariates
    """Columns known when the decision was made."""
    reward: Text | None = None
    """A column or SQL. `next_X` is X at the following visit; `is_last` marks the last one."""
    episode: Text | None = None
    """Tells one patient's episodes apart."""
    end_reason: Text | None = None
    """A column that says how the episode ended."""
    end_reasons: dict[str, EndReason] = Field(default_factory=dict)
    """What that column's values mean, where they are not the standard words."""
    propensity: Text | None = None
    """A column with the known probability of the action taken; estimated where empty."""

    @model_validator(mode="after")
    def _state_precedes_decision(self) -> Self:
        require_distinct(self.covariates, "covariate")
        for role in ("action", "reward", "end_reason"):
            if str(getattr(self, role)).casefold() in map(str.casefold, self.covariates):
                raise ValueError(
                    f"'{getattr(self, role)}' is both the {role} and a covariate, but covariates "
                    "must be known before the decision. For the value at the following visit, "
                    "write next_ before the name"
                )
        return self


class WideStage(Settings):
    """One decision of a trial. A patient reaches it if its action is not empty."""

    action: Text
    covariates: Annotated[dict[Text, Text], BeforeValidator(_named)] = Field(default_factory=dict)
    """Columns first known at this stage, or a mapping from covariate to column."""
    probabilities: dict[str, Annotated[float, Field(gt=0, le=1)]] | Text | None = None
    """Each arm's known probability, or a column or SQL for that of the arm given."""
    reward: Text | None = None
    """A column or SQL for what this stage earns, besides the final reward."""

    @model_validator(mode="after")
    def _probabilities_sum_to_one(self) -> Self:
        arms = self.probabilities
        if isinstance(arms, dict) and abs(sum(arms.values()) - 1) > 0.011:
            raise ValueError(f"the probabilities sum to {sum(arms.values()):g}, not 1")
        return self


class WideSource(FileSource):
    """One row per patient, with columns for each stage."""

    kind: Literal["wide"]
    patient: Text | None = None
    """By default, the row number."""
    covariates: Covariates = Field(default_factory=list)
    """Baseline columns."""
    stages: Annotated[list[WideStage], Field(min_length=1, max_length=100)]
    reward: Text | None = None
    """A column or SQL for the final outcome, earned at the last stage reached."""


class EventRows(Settings):
    """Some rows of one table."""

    table: Text
    """A file, a folder of files or a pattern, under `path`."""
    time: Text | None = None
    """The time column, if it is not the source's."""
    where: Text | None = None
    """SQL that picks the rows."""


class EventMeasure(EventRows):
    """A value taken from events: before a decision for a covariate, after it for an outcome."""

    value: Text | None = None
    """A column or SQL; not needed for a count."""
    summary: Literal["last", "first", "mean", "sum", "min", "max", "count"] = "last"
    carry: Duration | None = None
    """How far back a covariate looks. By default, to the first record."""
    static: bool = False
    """The patient's one value, whatever its time. For baseline tables."""

    @model_validator(mode="after")
    def _has_value(self) -> Self:
        if self.value is None and self.summary != "count":
            raise ValueError("give a value, or set summary to count")
        return self


class EventAction(EventMeasure):
    """The treatment from one decision to the next. With no event, or no dose, it is `none`."""

    summary: Literal["last", "first", "mean", "sum", "min", "max", "count"] = "first"
    cuts: Cuts | None = None
    """Upper limits of the dose bins, each included in its bin."""
    probability: Annotated[float, Field(gt=0, le=1)] | None = None
    """Every arm's probability, in a trial with equal randomisation."""


class EventsSource(FileSource):
    """Timestamped tables, joined onto a grid of decisions."""

    kind: Literal["events"]
    patient: Text
    time: Text
    start: EventRows
    """The first such event is a patient's first decision."""
    every: Duration | None = None
    """The time between decisions, such as 7 or 4h. Without it, each `start` event is one."""
    stages: Annotated[int, Field(ge=1, le=MAX_STAGES)]
    """The most decisions a patient can have."""
    lost_after: Duration | None = None
    """A patient with no record for this long has dropped out. By default, `every`."""
    death: EventRows | None = None
    action: EventAction
    covariates: Annotated[dict[Text, EventMeasure], Field(max_length=MAX_COVARIATES)]
    outcomes: dict[Text, EventMeasure] = Field(default_factory=dict)
    """Values from one decision to the next, which only the reward can use."""
    reward: Text | None = None
    """SQL on outcomes, covariates, `next_X` and `is_last`."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        require_distinct([*self.covariates, *self.outcomes], "covariate or outcome")
        if self.lost_after and not self.every:
            raise ValueError("lost_after needs every")
        return self


class RegistrySource(FileSource):
    """A rheumatoid arthritis registry: a folder with patient, visit and drug tables."""

    kind: Literal["ra-registry"]
    tables: dict[Literal["patients", "visits", "drugs"], Text] = Field(default_factory=dict)
    """File names, where they are not patients, visits and drugs with any ending."""
    columns: dict[str, Text] = Field(default_factory=dict)
    """Your name for each standard column that you call something else."""
    covariates: Covariates = Field(default_factory=list)
    """Further columns of the visit table or the patient table."""
    drugs: dict[Text, Literal["csDMARD", "TNF", "non-TNF", "JAK", "not a DMARD"]] = Field(
        default_factory=dict
    )
    """Further drug names and their classes."""
    global_scale: Annotated[Literal[10, 100], BeforeValidator(int)] | None = None
    """Whether the two global assessments run to 10 or to 100."""
    gap_days: Annotated[int, Field(ge=0)] = 90
    """A drug class that restarts within this many days was never stopped."""
    start_days: Annotated[int, Field(ge=0, lt=30)] = 14
    """A visit's action is the therapy in use this many days after it."""
    reward: Text = "10 - next_cdai"


class AdniSource(FileSource):
    """ADNIMERGE. The action is whether hippocampal volume was measured; there is no reward."""

    kind: Literal["adni"]
    hippocampus_mean: Annotated[float, Field(gt=0)] = 6800
    """In mm³. Fixed beforehand, so that no cut point depends on later scans."""
    hippocampus_sd: Annotated[float, Field(gt=0)] = 1200
