"""A published policy's advice for new patients, from the same dbt models that trained it."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from practica.console import announce
from practica.errors import InputError, PracticaError
from practica.models.data.arrays import Bools, Floats
from practica.models.policies.moves import Moves
from practica.models.policies.policy import usual_care
from practica.orchestration.serving.frames import Frames, write_frames
from practica.orchestration.serving.new_patients import NewPatients
from practica.orchestration.serving.published import PublishedPolicy
from practica.orchestration.serving.stored_policy import StoredPolicy

COLUMNS = ["patient_id", "action", "probability", "reason", "warning"]
OUTSIDE = "the latest visit is outside the cohort"
type Data = Path | str | Frames


def recommend(folder: Path | str, data: Data, policy: str) -> pd.DataFrame:
    """`Advisor.recommend`, for a single use."""
    with Advisor(folder, policy) as advisor:
        return advisor.recommend(data)


class Advisor:
    """A policy of the run that is published in `folder`, kept ready to advise.

    It keeps that run's policy when another run is published, and says so once. It holds no file of
    the folder open, and no patient's rows between calls. Threads may share it, and take turns.
    """

    def __init__(self, folder: Path | str, policy: str) -> None:
        self._published = PublishedPolicy(Path(folder), policy)
        self.verdict = self._published.verdict
        """The study's verdict on the policy, or None if the run did not evaluate it."""
        if self.verdict:
            announce(f"The study's verdict on {policy}: {self.verdict}.")
        self._scratch = tempfile.TemporaryDirectory()
        self._patients = NewPatients(Path(self._scratch.name), self._published.max_row_loss)
        self._lock, self._closed, self._told = threading.Lock(), False, False

    @property
    def is_current(self) -> bool:
        """Whether its run is still the published one."""
        return self._published.is_current

    def recommend(self, data: Data) -> pd.DataFrame:
        """A row per patient and action, for each patient's latest visit, likeliest first.

        `data` holds each patient's whole history, shaped like the study's source: a path, a frame,
        or a dict of frames by the names that the study gives its tables.

        An empty action is usual care, which is also the answer where that visit is outside the
        cohort, or has a value in a contraindication's column that training had not.
        A shift's action says how to change the clinician's own choice. `reason` is the rule or leaf
        behind it. `warning` says if the state is unlike any in training.
        """
        states, patients, everyone = self._episodes(data)
        inside = set(patients)
        rows = [(patient, "", 1.0, OUTSIDE, "") for patient in everyone if patient not in inside]
        if rows:
            announce(
                f"Patients whose latest visit is outside the cohort get usual care: {len(rows)}."
            )
        advised = _advised(self._published, states, patients) if inside else []
        return pd.DataFrame(advised + rows, columns=COLUMNS)

    def features(self, data: Data) -> pd.DataFrame:
        """What the advice rests on: the history features of each patient's latest episode."""
        states, patients, _ = self._episodes(data)
        return pd.concat([patients.rename("patient_id"), states], axis=1)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._patients.close()
            self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _episodes(self, data: Data) -> tuple[pd.DataFrame, pd.Series, list[str]]:
        with self._lock:
            if self._closed:
                raise InputError("This advisor is closed. Open a new one.")
            if not self._told and not self.is_current:
                self._told = True
                announce("The published run has changed. Open a new advisor to follow it.")
            with (
                tempfile.TemporaryDirectory(dir=self._scratch.name) as folder,
                _as_path(data, Path(folder)) as path,
            ):
                request = self._published.request(path)
                states, patients, everyone = self._patients.latest_episodes(request, Path(folder))
                return _as_in_training(states, self._published.types, path), patients, everyone


@contextmanager
def _as_path(data: Data, folder: Path) -> Iterator[Path]:
    if isinstance(data, str | PathLike):
        yield Path(data).resolve()
        return
    path, names = write_frames(data, folder.resolve() / "frames")
    try:
        yield path
    except PracticaError as error:
        message = str(error)
        for file, name in names.items():
            message = message.replace(file, name)
        error.args = (message,)
        raise


def _advised(
    published: PublishedPolicy, states: pd.DataFrame, patients: pd.Series
) -> list[tuple[str, str, float, str, str]]:
    policy, names = published.policy, published.names
    last = ~patients.duplicated(keep="last").to_numpy()
    (advice, labels), latest = _advice(policy, states, last), states[last]
    warnings = _warnings(published, latest)
    if flagged := sum(map(bool, warnings)):
        announce(f"Patients whose state is unlike any evaluated: {flagged}. --explain says how.")
    doubts = published.known.doubts(latest).to_numpy()
    if (doubted := doubts != "").any():
        announce(
            "Patients get usual care where a contraindication may not recognise their values: "
            f"{doubted.sum()}. --explain says which."
        )
    advice = np.where(doubted[:, None], 0, advice)
    reasons = np.where(doubted, doubts, policy.reasons(states, names)[last])
    shares, labels = np.column_stack([advice, usual_care(advice)]), [*labels, ""]
    notes = zip(reasons, warnings, strict=True)
    return [
        (patient, labels[k], round(float(row[k]), 6), *note)
        for patient, row, note in zip(patients[last], shares, notes, strict=True)
        for k in np.argsort(-row, kind="stable")
        if row[k] > 0
    ]


def _warnings(published: PublishedPolicy, latest: pd.DataFrame) -> list[str]:
    novelty = published.novelty
    unseen = novelty.warnings(latest, published.names) if novelty else [""] * len(latest)
    late = "; this stage lies beyond those that were evaluated"
    return [
        (text + late).removeprefix("; ") if stage > published.horizon else text
        for text, stage in zip(unseen, latest["stage"], strict=True)
    ]


def _advice(policy: StoredPolicy, states: pd.DataFrame, last: Bools) -> tuple[Floats, list[str]]:
    """The latest visits' probabilities, and what each column advises."""
    answer = policy(states)
    if not isinstance(answer, Moves):
        return answer[last], policy.actions
    # Patients differ in which choices may be moved, so each distinct set of moves is spelled out.
    distinct, which = np.unique(answer.to[last], axis=0, return_inverse=True)
    unlimited, labels = policy.policy(states[:1]).to[0], []
    for to in distinct:
        stands = ", ".join(np.array(policy.actions)[to != unlimited])
        labels.append(
            policy.policy.advice + (f", but leave a choice of {stands} as it is" if stands else "")
        )
    moves = (distinct != np.arange(distinct.shape[1])).any(axis=1)
    return np.eye(len(distinct))[which] * moves * answer.share, labels


def _as_in_training(states: pd.DataFrame, types: dict[str, str], data: Path) -> pd.DataFrame:
    """A few rows can make a column of categories look like numbers, or leave it empty."""
    states = states.reindex(columns=[name for name in types if name != "episode_id"])
    for name, kind in states.dtypes.to_dict().items():
        numeric = pd.api.types.is_numeric_dtype(kind)
        if types[name] == "VARCHAR" and numeric:
            states[name] = states[name].map("{:.15g}".format, na_action="ignore").astype("str")
        elif types[name] != "VARCHAR" and not numeric:
            if states[name].notna().any():
                raise InputError(
                    f"In {data}, '{name}' holds text, but it held numbers in training."
                )
            states[name] = np.nan
    return states
