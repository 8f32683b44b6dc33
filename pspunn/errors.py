"""The error that reports a user's mistake, and the warnings about a fit."""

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
    """A value so far from the rest that the fit set its row aside."""


class MissingCodeWarning(UserWarning):
    """A number such as -999 that was taken to stand for a missing value."""


class RepeatedRowsWarning(UserWarning):
    """Rows with equal inputs, which were kept together wherever an error was estimated."""


class SizeCapWarning(UserWarning):
    """A cap on the formula's size that kept it from being more accurate."""


class ConstraintWarning(UserWarning):
    """A constraint that the data contradict."""


class Option(NamedTuple):
    """A setting that a message advises, such as ``Option("header", 2)``."""

    name: str
    value: str | int | None = None

    def as_flag(self) -> str:
        """Spell it for the command line."""
        return f"--{self.name}" if self.value is None else f"--{self.name} {self.value}"

    def as_key(self) -> str:
        """Spell it for an experiment file."""
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return repr(self.name) if value is None else f"{self.name} = {value}"

    def as_argument(self) -> str:
        """Spell it for a call in Python."""
        return f"{self.name}={'...' if self.value is None else repr(self.value)}"


class Message(str):
    """Text that holds options as data. It reads as on the command line until it is `respelt`."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        """Join `parts`, which may be messages themselves."""
        message = super().__new__(cls, _joined(parts, Option.as_flag))
        message.parts = parts
        return message


def respelt(text: str, spell: Callable[[Option], str]) -> str:
    """Return `text` with its options, if it is a message, written by `spell`."""
    return _joined(text.parts, spell) if isinstance(text, Message) else text


def _joined(parts: Iterable[str | Option], spell: Callable[[Option], str]) -> str:
    return "".join(spell(p) if isinstance(p, Option) else respelt(p, spell) for p in parts)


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
