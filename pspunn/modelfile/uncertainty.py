"""A regression network's uncertainty in a model file."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pspunn.model.uncertainty import NORMAL_SCORES, Estimate, Finding, Number, Scatter, Uncertainty
from pspunn.modelfile.records import Count, Items, Record, Vector, array, require


class EstimateRecord(Record):
    """An `Estimate`."""

    centre: float
    error: Annotated[float, Field(ge=0)]
    degrees: Annotated[float, Field(ge=1)]
    is_log: bool
    choices: Annotated[Count, Field(ge=1)]


class NumberRecord(Record):
    """A `Finding`."""

    term: Count
    kind: str
    input: str
    within: str
    value: float
    note: str
    held: EstimateRecord | None
    free: EstimateRecord | None

    def build(self) -> Finding:
        """Return the finding."""
        held, free = (Estimate(**dict(each)) if each else None for each in (self.held, self.free))
        number = Number(self.term, self.kind, self.input, self.within, self.value)
        return Finding(number, held, free, self.note)


class UncertaintyRecord(Record):
    """An `Uncertainty`."""

    quantiles: Vector
    origin: float
    reach: Annotated[float, Field(gt=0)]
    growth: Annotated[float, Field(ge=-1, le=1)]
    numbers: Items[NumberRecord]
    note: str

    @staticmethod
    def describe(uncertainty: Uncertainty) -> dict[str, Any]:
        """Return the fields for `uncertainty`."""
        scatter = uncertainty.scatter
        numbers = [
            {
                **number._asdict(),
                "note": note,
                "held": held._asdict() if held else None,
                "free": free._asdict() if free else None,
            }
            for number, held, free, note in uncertainty.findings
        ]
        return {
            "quantiles": scatter.quantiles.tolist(),
            "origin": scatter.origin,
            "reach": scatter.reach,
            "growth": scatter.growth,
            "numbers": numbers,
            "note": uncertainty.note,
        }

    def build(self) -> Uncertainty:
        """Return the uncertainty."""
        quantiles = array("quantiles", self.quantiles, len(NORMAL_SCORES))
        is_sound = (quantiles[1:] >= quantiles[:-1]).all() and not np.median(quantiles)
        require(is_sound, "quantiles must rise, through 0 in the middle")
        scatter = Scatter(quantiles, self.origin, self.reach, self.growth)
        return Uncertainty(scatter, tuple(each.build() for each in self.numbers), self.note)
