"""What all parts of the schema share."""

from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from pspunn.arrays import Floats

# Even times e**MAX_LOG_VALUE, and summed over the most units and classes, this is finite.
LARGEST_WEIGHT = 1e210

_Item = TypeVar("_Item")

# Without fail_fast, a million bad entries would make a million error records.
Items: TypeAlias = Annotated[list[_Item], Field(fail_fast=True)]
Vector: TypeAlias = Items[float]
Matrix: TypeAlias = Items[Vector]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]


class Record(BaseModel):
    """A JSON object with exactly the fields named, and only finite numbers."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def require(condition: Any, otherwise: str) -> None:
    """Raise a ValueError that says `otherwise`, unless `condition` holds."""
    if not condition:
        raise ValueError(otherwise)


def array(name: str, values: list[Any], *shape: int) -> Floats:
    """Return the field called `name` as an array, which must have `shape`."""
    rows_fit = len(shape) == 1 or all(len(row) == shape[1] for row in values)
    require(
        len(values) == shape[0] and rows_fit,
        f"{name} must hold {' x '.join(map(str, shape))} numbers",
    )
    return np.array(values, dtype=np.float64).reshape(shape)
