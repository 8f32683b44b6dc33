"""A formula's uncertainty in a model file."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pspunn.formula.tree import constants_of
from pspunn.model.uncertainty import (
    NORMAL_SCORES,
    EarlierEstimate,
    EarlierFinding,
    Estimate,
    Finding,
    Linearised,
    Place,
    Scatter,
    Statistics,
    Uncertainty,
)
from pspunn.modelfile.records import Count, Items, Matrix, Record, Vector, array, require
from pspunn.modelfile.trees import TreesRecord, build_trees, describe_trees

_Size = Annotated[float, Field(ge=0)]
_Degrees = Annotated[float, Field(ge=1)]


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out what JSON cannot hold. A record's defaults put it back."""
    return {
        name: value for name, value in fields.items() if value is not None and math.isfinite(value)
    }


class EstimateRecord(Record):
    """An `Estimate`. What is infinite is left out."""

    centre: float
    error: _Size
    degrees: _Degrees = math.inf
    low: float = -math.inf
    high: float = math.inf
    least: float = -math.inf
    most: float = math.inf


class FindingRecord(Record):
    """A `Finding`."""

    value: float
    estimate: EstimateRecord | None
    note: str

    def build(self) -> Finding:
        """Return the finding."""
        if each := Estimate(**dict(self.estimate)) if self.estimate else None:
            is_in_order = each.least <= each.low <= each.centre <= each.high <= each.most
            require(is_in_order, "an estimate must lie inside its interval")
        return Finding(self.value, each, self.note)


class LinearisedRecord(Record):
    """A `Linearised`."""

    tree: TreesRecord
    root: Matrix
    loose: Matrix
    degrees: _Degrees = math.inf

    @staticmethod
    def describe(formula: Linearised) -> dict[str, Any]:
        """Return the fields for `formula`."""
        arrays = {"root": formula.root.tolist(), "loose": formula.loose.tolist()}
        return {
            "tree": describe_trees([formula.tree]),
            **arrays,
            **_finite({"degrees": formula.degrees}),
        }

    def build(self, n_inputs: int) -> Linearised:
        """Return the formula."""
        trees = build_trees(self.tree, n_inputs)
        require(len(trees) == 1, "an uncertainty must hold one tree for each formula")
        root, loose = (
            array(name, rows, len(constants_of(*trees)), len(rows[0]) if rows else 0)
            for name, rows in (("root", self.root), ("loose", self.loose))
        )
        return Linearised(trees[0], root, loose, self.degrees)


class StatisticsRecord(Record):
    """`Statistics`. A perfect fit has no finite AIC."""

    n_rows: Count
    degrees_of_freedom: Count
    residual_std: _Size = math.nan
    aic: float = math.nan
    chi_square: _Size | None = None


class EarlierEstimateRecord(Record):
    """An `EarlierEstimate`."""

    centre: float
    error: _Size
    degrees: _Degrees
    is_log: bool
    choices: Annotated[Count, Field(ge=1)]


class EarlierFindingRecord(Record):
    """An `EarlierFinding`."""

    term: Count
    kind: str
    input: str
    within: str
    value: float
    note: str
    held: EarlierEstimateRecord | None
    free: EarlierEstimateRecord | None

    @staticmethod
    def describe(finding: EarlierFinding) -> dict[str, Any]:
        """Return the fields for `finding`."""
        place, value, held, free, note = finding
        estimates = {"held": held and held._asdict(), "free": free and free._asdict()}
        where = {name: each for name, each in place._asdict().items() if name != "base"}
        return {**where, "value": value, "note": note, **estimates}

    def build(self) -> EarlierFinding:
        """Return the finding."""
        held, free = (EarlierEstimate(**dict(e)) if e else None for e in (self.held, self.free))
        place = Place(self.term, self.kind, self.input, self.within)
        return EarlierFinding(place, self.value, held, free, self.note)


class UncertaintyRecord(Record):
    """An `Uncertainty`, whose scatter's fields come first. Only version 2 made `numbers`."""

    quantiles: Vector | None = None
    origin: float = 0.0
    reach: Annotated[float, Field(gt=0)] = 1.0
    growth: Annotated[float, Field(ge=-1, le=1)] = 0.0
    is_total: bool = True
    is_nonnegative: bool = False
    is_earlier: bool = True
    formula: LinearisedRecord | None = None
    constants: dict[str, FindingRecord] | None = None
    rivals: Items[LinearisedRecord] | None = None
    statistics: StatisticsRecord | None = None
    numbers: Items[EarlierFindingRecord] | None = None
    note: str

    @staticmethod
    def describe(uncertainty: Uncertainty) -> dict[str, Any]:
        """Return the fields for `uncertainty`."""
        fields: dict[str, Any] = {}
        if scatter := uncertainty.scatter:
            fields |= vars(scatter) | {"quantiles": scatter.quantiles.tolist()}
        if uncertainty.formula:
            fields["formula"] = LinearisedRecord.describe(uncertainty.formula)
            fields["constants"] = {
                name: {"value": value, "estimate": each and _finite(each._asdict()), "note": note}
                for name, (value, each, note) in uncertainty.findings.items()
            }
        if uncertainty.rivals:
            fields["rivals"] = list(map(LinearisedRecord.describe, uncertainty.rivals))
        if uncertainty.statistics:
            fields["statistics"] = _finite(uncertainty.statistics._asdict())
        if uncertainty.earlier:
            fields["numbers"] = list(map(EarlierFindingRecord.describe, uncertainty.earlier))
        return fields | {"note": uncertainty.note}

    def build(self, n_inputs: int) -> Uncertainty:
        """Return the uncertainty of a formula of so many inputs."""
        formula = self.formula.build(n_inputs) if self.formula else None
        findings = {name: each.build() for name, each in (self.constants or {}).items()}
        names = constants_of(formula.tree) if formula else {}
        require(findings.keys() == names.keys(), "constants must be those of the formula")
        return Uncertainty(
            self._scatter(),
            formula,
            findings,
            tuple(rival.build(n_inputs) for rival in self.rivals or ()),
            Statistics(**dict(self.statistics)) if self.statistics else None,
            self.note,
            tuple(each.build() for each in self.numbers or ()),
        )

    def _scatter(self) -> Scatter | None:
        if self.quantiles is None:
            return None
        quantiles = array("quantiles", self.quantiles, len(NORMAL_SCORES))
        is_sound = (quantiles[1:] >= quantiles[:-1]).all() and not np.median(quantiles)
        require(is_sound, "quantiles must rise, through 0 in the middle")
        shape = self.origin, self.reach, self.growth
        return Scatter(quantiles, *shape, self.is_total, self.is_nonnegative, self.is_earlier)
