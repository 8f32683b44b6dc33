"""The error that reports a user's mistake, and the warnings about a fit."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 12


class InputError(ValueError):
    """A table, parameter, experiment or model file that pspunn cannot use.

    The message is one line that names the cause.
    """


class GrossValueWarning(UserWarning):
    """A value so far from the rest that the fit set its row aside."""


class RepeatedRowsWarning(UserWarning):
    """Rows with equal inputs, which were kept together wherever an error was estimated."""


class SizeCapWarning(UserWarning):
    """A cap on the formula's size that kept it from being more accurate."""


class ConstraintWarning(UserWarning):
    """A constraint that the data contradict."""


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice nearest to `name`, or else lists the choices."""
    known = list(choices)
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not known:
        return "There is nothing to choose from."
    listed = ", ".join(repr(choice) for choice in known[:_MOST_CHOICES_LISTED])
    return f"Choose from {listed}{', ...' if len(known) > _MOST_CHOICES_LISTED else '.'}"
