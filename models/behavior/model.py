"""What every behavior model shares: scikit-learn's interface on frames with gaps and categories."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from practica.errors import InputError
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.conditions import Names
from practica.models.data.frames import as_states


class BehaviorModel(ClassifierMixin, BaseEstimator, ABC):
    """`X` is an array, or a frame that may hold categories. Either may hold NaN.

    A fitted model finds its features in a frame by name. `held_out_loss_` is its mean log loss
    on patients that it was not fitted to.
    """

    explanation: ClassVar[str | None] = None
    """What the rows of `explain` are, if the model is interpretable."""
    reads_sequences: ClassVar[bool] = False
    """Whether its state may be `sequence`, which is then its default."""
    held_out_loss_: float
    classes_: Any

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each row's patient; by default every row is its own."""
        states = as_states(self, X, fitting=True)
        if y is None:
            raise InputError("This model requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        check_consistent_length(states, labels, groups)
        if pd.isna(labels).any():
            raise InputError("y contains NaN. Leave out the rows whose action is missing.")
        check_classification_targets(labels)
        self.classes_, action = np.unique(labels, return_inverse=True)
        self._fit(states, action, self._patients(states, groups))
        return self

    def fit_among(self, states: pd.DataFrame, rows: Ints, labels: Any, patient: Ints) -> Self:
        """`fit` on some `rows` of the states. The arrays have an entry for each of those."""
        return self.fit(states.iloc[rows], labels, patient)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Rows x `classes_`."""
        return self._probabilities(self._states(X))

    def predict(self, X: ArrayLike) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def probabilities(self, X: ArrayLike, actions: ArrayLike) -> Floats:
        """Rows x `actions`, with 0 for an action that the model never saw."""
        return np.asarray(self.predict_proba(X) @ (self.classes_[:, None] == np.asarray(actions)))

    def relies(self, X: ArrayLike) -> Bools:
        """Whether each row's prediction needs a number that the row lacks (equation 3.7)."""
        return self._relies(self._states(X))

    def missingness_reliance(self, X: ArrayLike) -> float:
        return float(self.relies(X).mean())

    def explain(self, names: Names | None = None) -> pd.DataFrame:
        """The model as a table. `names` maps features to their clinical names and units."""
        raise InputError(f"A {type(self).__name__} is a black box, and cannot explain itself.")

    def _states(self, X: ArrayLike) -> pd.DataFrame:
        check_is_fitted(self)
        return as_states(self, X)

    def _patients(self, states: pd.DataFrame, groups: ArrayLike | None) -> Ints:
        if groups is None:
            return np.arange(len(states))
        return np.asarray(pd.factorize(np.asarray(groups), use_na_sentinel=False)[0])

    @abstractmethod
    def _fit(self, states: pd.DataFrame, action: Ints, patient: Ints) -> None: ...

    @abstractmethod
    def _probabilities(self, states: pd.DataFrame) -> Floats: ...

    @abstractmethod
    def _relies(self, states: pd.DataFrame) -> Bools: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
