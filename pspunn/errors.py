"""The error that reports a user's mistake, and the warnings about a fit."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple, Self

_MOST_CHOICES_LISTED = 12


class InputError(ValueError):
    """A table, parameter, experiment or model file that pspunn cannot use.

    The message is one line that names the cause.
    """


class GrossValueWarning(UserWarning):
    """An outlier: a value so far from the rest that the fit left its row out."""


class MissingCodeWarning(UserWarning):
    """A number such as -999 that was taken to stand for a missing value."""


class RepeatedRowsWarning(UserWarning):
    """Rows with equal inputs, which were kept together wherever an error was estimated."""


class TimeOrderWarning(UserWarning):
    """Residuals that follow each other in time, so that blocks of time were held out."""


class SizeCapWarning(UserWarning):
    """A cap on the formula's size that kept it from being more accurate."""


class ConstraintWarning(UserWarning):
    """A constraint that the data contradict."""


class LimitWarning(UserWarning):
    """Predictions that a limit in the formula changed."""


class UndefinedWarning(UserWarning):
    """Rows on which the formula has no value, such as by the logarithm of a negative number."""


class Option(NamedTuple):
    """A setting that a message advises, such as ``Option("header", 2)``."""

    name: str
    value: str | int | None = None

    def as_flag(self) -> str:
        """Spell it for the command line."""
        flag = "--" + self.name.replace("_", "-")
        return flag if self.value is None else f"{flag} {shlex.quote(str(self.value))}"

    def as_key(self) -> str:
        """Spell it for an experiment file."""
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return repr(self.name) if value is None else f"{self.name} = {value}"

    def as_argument(self) -> str:
        """Spell it for a call in Python."""
        return f"{self.name}={'...' if self.value is None else repr(self.value)}"


class Parameter(NamedTuple):
    """An estimator's parameter that a message names. A command shows its option instead."""

    name: str
    value: str | int | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class Row(NamedTuple):
    """A row of X that a message names. A command shows its number in the file instead."""

    position: int
    label: object  # in the frame's index

    def __str__(self) -> str:
        return f"index {self.label}"


class InPython(str):
    """Advice on parameters that only Python can set. A command leaves it out."""

    __slots__ = ()


Part = str | Option | Parameter | Row


class Message(str):
    """Text that holds options, parameters and rows as data, so that it can be `respelt`."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        """Join `parts`, which may be messages themselves."""
        texts = (part.as_flag() if isinstance(part, Option) else str(part) for part in parts)
        message = super().__new__(cls, "".join(texts))
        message.parts = parts
        return message


def one_of(options: Iterable[Option]) -> Message:
    """Join options with "or"."""
    return Message(*[part for option in options for part in (" or ", option)][1:])


def respelt(
    text: Part, spell: Callable[[Option], str], name_row: Callable[[int], str] | None = None
) -> str:
    """Have `spell` write a message's options and parameters, and `name_row` its rows' positions."""
    if isinstance(text, Message):
        return "".join(respelt(part, spell, name_row) for part in text.parts)
    if isinstance(text, InPython):
        return ""
    if isinstance(text, Option | Parameter):
        return spell(Option(*text))
    return name_row(text.position) if name_row and isinstance(text, Row) else str(text)


@contextmanager
def respelling(spell: Callable[[Option], str]) -> Iterator[None]:
    """Have `spell` write the options in the block's InputError."""
    try:
        yield
    except InputError as error:
        error.args = tuple(respelt(text, spell) for text in error.args)
        raise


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
