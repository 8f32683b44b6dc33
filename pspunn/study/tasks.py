"""What the runner and its workers exchange."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from pspunn.study.fingerprints import own_fingerprint
from pspunn.study.fitting import DiscreteRuns, FoldFit
from pspunn.study.store import Outcome

if TYPE_CHECKING:  # a worker imports this module, and needs neither the spec nor the readers
    from pspunn.study.datasets import Dataset


@dataclass(frozen=True, eq=False)
class Task:
    """A piece of work, its data, and the fingerprint of any outside modules that it runs."""

    work: FoldFit | DiscreteRuns
    dataset: "Dataset | None" = None
    modules: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """A name that changes with anything that could change the outcome."""
        data = self.dataset.checksum if self.dataset else None
        parts = [vars(self.work), data, own_fingerprint(), self.modules]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()


class Workers(Protocol):
    """Somewhere to run tasks side by side."""

    def has_room(self) -> bool:
        """Tell whether another task can start now."""

    def start(self, task: Task) -> None:
        """Hand `task` to a worker."""

    def finished(self) -> list[tuple[Task, Outcome]]:
        """Wait a moment at most, and return the tasks that have ended since the last call."""

    def describe(self) -> Mapping[str, str]:
        """Return what the report should say of these workers."""

    def close(self) -> None:
        """Abandon the running tasks, and release the workers."""
