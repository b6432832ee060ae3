"""The behavior models that a study asks for."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from practica.settings import Settings
from practica.states import THESIS_STATES, State, state_parts

TreeName = Literal["tree", "switch_tree", "bl_switch_tree", "ma_tree"]
ModelName = Literal[
    TreeName,
    "logistic",
    "risk_score",
    "boosting",
    "mlp",
    "rnn",
    "prototypes",
    "soft_tree",
    "recurrent_tree",
    "ma_lasso",
    "ma_forest",
    "ma_boosting",
]
SEQUENTIAL = ("rnn", "recurrent_tree", "prototypes")
NETWORKS = ("mlp", "soft_tree", *SEQUENTIAL)


class BehaviorModel(Settings):
    """A model of what clinicians do. Its kind alone, as in `[tree, logistic]`, is enough."""

    kind: ModelName
    state: State
    """What it sees: `sequence` for rnn, recurrent_tree and prototypes, and else `history`."""
    size: Annotated[int, Field(ge=1, le=512)] | None = None
    """A network's width, a soft tree's depth, or the number of prototypes. Searched by default."""
    nearest: Annotated[int, Field(ge=1)] | None = None
    """Predict from only this many prototypes."""

    @classmethod
    def _expand(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {"state": "sequence" if data.get("kind") in SEQUENTIAL else "history", **data}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        parts = set(state_parts(self.state))
        if "sequence" in parts and self.kind not in SEQUENTIAL:
            raise ValueError(f"{self.kind} cannot read a sequence")
        if "sequence" not in parts and self.kind in ("rnn", "recurrent_tree"):
            raise ValueError(f"the state of {self.kind} must include sequence")
        if self.kind.endswith("switch_tree") and parts <= {"context", "sum", "mean", "max", "min"}:
            raise ValueError(f"the state of {self.kind} must include previous_action")
        if (self.size and self.kind not in NETWORKS) or (
            self.nearest and self.kind != "prototypes"
        ):
            raise ValueError(f"{self.kind} has no {'nearest' if self.nearest else 'size'}")
        if self.kind in ("soft_tree", "recurrent_tree") and (self.size or 0) > 8:
            raise ValueError("a soft tree's depth is at most 8")
        return self


ListedModel = Annotated[
    BehaviorModel, BeforeValidator(lambda data: {"kind": data} if isinstance(data, str) else data)
]


def thesis_comparison() -> list[BehaviorModel]:
    """The cells of Table 3.1."""
    cells = [(kind, state) for state in THESIS_STATES for kind in ("logistic", "tree", "mlp")]
    cells += [(kind, "sequence") for kind in SEQUENTIAL]
    return [BehaviorModel.model_validate({"kind": kind, "state": state}) for kind, state in cells]
