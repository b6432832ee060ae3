"""Which device a job's networks train on, and what happens when it lets them down."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Choice:
    name: str
    used: str = "cpu"


_choice: ContextVar[_Choice] = ContextVar("device")


def chosen_device(gpu_helps: Callable[[], bool]) -> str:
    """That of the job that is running. By default the GPU, if it helps."""
    choice = _choice.get(_Choice("auto"))
    choice.used = choice.name if choice.name != "auto" else "cuda" if gpu_helps() else "cpu"
    return choice.used


def run_on[Result](device: str, work: Callable[[], Result]) -> tuple[Result, str | None]:
    """The result, and a message if the work had to be done again on the CPU."""
    token = _choice.set(choice := _Choice(device))
    try:
        try:
            return work(), None
        except (RuntimeError, AssertionError) as error:
            # torch raises these for any fault of a GPU. A bug will be raised again below.
            if choice.used == "cpu":
                raise
            fault = "has too little memory" if "out of memory" in str(error) else "failed"
            message = f"The device {choice.used} {fault}, so the work was done on the CPU."
        choice.name = "cpu"
        return work(), message
    finally:
        _choice.reset(token)
