"""Errors that are the user's to fix, each with the exit code that the CLI gives it."""

from collections.abc import Iterable
from difflib import get_close_matches


class PracticaError(Exception):
    """A failure whose message says what is wrong and what to do."""

    exit_code = 1


class InputError(PracticaError, ValueError):
    """A bad study file, data file or argument."""

    exit_code = 2


class DataCheckError(PracticaError):
    """The data was read, and broke a rule that results depend on."""

    exit_code = 3


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    options = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), options, n=1)
    if nearest:
        return f"Did you mean '{options[nearest[0]]}'?"
    shown = ", ".join(list(options.values())[:30])
    return f"The choices are: {shown}{', ...' if len(options) > 30 else '.'}"
