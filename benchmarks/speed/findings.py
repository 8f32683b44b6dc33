"""What each part of the benchmark returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Findings:
    """A section of the report: how it was measured, and a table."""

    title: str
    method: str
    rows: list[dict[str, str]]
