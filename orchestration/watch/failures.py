"""Why a run failed, in words that hold no patient's values, and whether to try it again."""

import json
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from practica.errors import (
    DataCheckError,
    InputError,
    PracticaError,
    UnavailableError,
    without_values,
)
from practica.orchestration.registry.placement import restricted_folder
from practica.orchestration.watch.notices import Notice, Notices
from practica.study.study import Study
from practica.workspace import Workspace, write_atomically

IN_FULL = "last_failure.txt"
RETRIED, NOT_RETRIED = (
    "It will be tried again.",
    "It is not tried again. The next run will start as usual.",
)
LONGEST_WAIT_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Failure:
    reason: str
    may_pass: bool

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        # A damaged archive is an OSError too, but only the system's own have a number.
        system = next(
            (e for e in (error, error.__cause__) if isinstance(e, OSError) and e.errno), None
        )
        if isinstance(error, PracticaError):
            reason = error.public or without_values(str(error))
        else:
            reason = f"{system.strerror}." if system else f"An unexpected {type(error).__name__}."
        at_fault = isinstance(error, InputError | DataCheckError)
        return cls(reason, bool(system) or isinstance(error, UnavailableError) or not at_fault)


KILLED = Failure("It was stopped, or its process was killed, perhaps for lack of memory.", True)


def _outcome(workspace: Workspace, name: str) -> Path:
    return workspace.work / "outcomes" / f"{name}.json"


def note_failure(workspace: Workspace, error: BaseException) -> Failure:
    """For a run that has no terminal. The whole message goes under `restricted`."""
    failure, known = Failure.of(error), isinstance(error, PracticaError)
    with suppress(OSError):  # A full disk may be the very failure.
        text = f"{error}\n" if known else "".join(traceback.format_exception(error))
        write_atomically(restricted_folder(workspace) / IN_FULL, text.encode(errors="replace"))
        pointer = f"The whole message is in restricted/{IN_FULL}."
        failure = Failure(f"{failure.reason}\n{pointer}", failure.may_pass)
        noted = json.dumps([time.time(), asdict(failure)])
        write_atomically(_outcome(workspace, "failed"), noted.encode())
    return failure


def note_success(study: Study, workspace: Workspace) -> None:
    """Whole results of today's data are published, however the run was started."""
    notices = Notices(study, workspace)
    with notices.lock:
        write_atomically(_outcome(workspace, "succeeded"), json.dumps(time.time()).encode())
        (workspace.restricted / IN_FULL).unlink(missing_ok=True)
        if open_failure(notices):
            notices.add("recovered", "A run has succeeded, and the results are up to date again.")


def open_failure(notices: Notices) -> Notice | None:
    last = notices.last(("failed", "recovered"))
    return last if last and last.event == "failed" else None


def report_failure(
    study: Study, workspace: Workspace, start: float, end: float, retrying: bool = True
) -> Failure | None:
    """Of an unattended run between these times, unless another has succeeded since.

    It is said once, and again only if the retries come to an end.
    """
    notices, failure = Notices(study, workspace), KILLED
    succeeded, failed = (_outcome(workspace, name) for name in ("succeeded", "failed"))
    with notices.lock:
        if succeeded.exists() and json.loads(succeeded.read_bytes()) > end:
            return None
        if failed.exists() and (noted := json.loads(failed.read_bytes()))[0] >= start:
            failure = Failure(**noted[1])
        said, next_step = (
            open_failure(notices),
            RETRIED if retrying and failure.may_pass else NOT_RETRIED,
        )
        if not said or (next_step == NOT_RETRIED and NOT_RETRIED not in said.lines):
            opening = "A run failed. The published results are still whole."
            notices.add("failed", opening, failure.reason, next_step)
    return failure


def retry_wait(first: float, failures: int) -> float:
    """In seconds, after so many failures in a row."""
    return float(min(first * 2 ** min(failures - 1, 30), max(first, LONGEST_WAIT_SECONDS)))
