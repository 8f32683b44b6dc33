"""Writing and reading model files."""

import inspect
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

import pspunn
from pspunn import limits
from pspunn.errors import InputError
from pspunn.files import replacing
from pspunn.modelfile.records import require
from pspunn.modelfile.schema import (
    ESTIMATORS,
    FITNESS_PARTS,
    FORMAT,
    VERSION,
    ModelRecord,
    SavedModel,
)
from pspunn.text import one_line

_LONGEST_REASON = 300
_BYTES_IN_THE_HEAD = 400
# A file that lacks one of these parameters is from before it existed, when the fit was like this.
_EARLIER_BEHAVIOUR = {"loss": "squared", "factors": "powers"}


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a JSON file, whole or not at all.

    Parameters
    ----------
    model : estimator
        A fitted instance of one of pspunn's estimators.
    path : str or path-like
        A file that exists there is replaced.

    Raises
    ------
    InputError
        If `load_model` could not read the result. Nothing is written then.

    Examples
    --------
    >>> import os, tempfile
    >>> from pspunn import ProductUnitRegressor, save_model
    >>> model = ProductUnitRegressor(random_state=0).fit([[1], [2], [3], [4]], [1, 4, 9, 16])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/square.json")
    ...     os.listdir(folder)
    ['square.json']
    """
    from pspunn.estimators.base import model_of  # scikit-learn is slow to import

    name = type(model).__name__
    if name not in ESTIMATORS or type(model) is not getattr(pspunn, name):
        raise InputError(f"A model file holds one of {', '.join(ESTIMATORS)}, not a {name}.")
    n_iter, history = getattr(model, "n_iter_", None), getattr(model, "history_", None)
    parts = {part: vars(model)[f"{part}_"] for part in FITNESS_PARTS if f"{part}_" in vars(model)}
    saved = SavedModel(model_of(model), name, model.get_params(deep=False), n_iter, history, parts)
    fields = ModelRecord.describe(saved)
    with _refusing("The model cannot be saved"):
        _estimator(ModelRecord.model_validate(fields).build())
    lines = (f"  {_json(key)}: {_json(value)}" for key, value in fields.items())
    # The only text that UTF-8 cannot hold, a lone surrogate, becomes its JSON escape.
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    limits.check_limit(len(data), limits.MAX_MODEL_BYTES, "bytes for a model file")
    with replacing(path) as stream:
        stream.write(data)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save_model` or ``pspunn fit`` wrote. No code in the file can run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, with the same predictions as the one that was saved.

    Raises
    ------
    InputError
        If the file is damaged, too large, of another kind, or from a newer release.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> import tempfile
    >>> from pspunn import ProductUnitRegressor, load_model, save_model
    >>> X, y = [[x] for x in range(1, 21)], [3 * x**2 for x in range(1, 21)]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(ProductUnitRegressor(random_state=0).fit(X, y), f"{folder}/law.json")
    ...     model = load_model(f"{folder}/law.json")
    >>> model.formula()
    'y = 3 * x0^2'
    """
    saved = read_model(path)
    with _refusing(f"{one_line(os.fspath(path))} is damaged"):
        return _estimator(saved)


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model file as `load_model` does, but make no estimator and so import none."""
    name = one_line(os.fspath(path))
    with open(path, "rb") as stream:
        data = stream.read(limits.MAX_MODEL_BYTES + 1)
    if len(data) > limits.MAX_MODEL_BYTES:
        raise InputError(
            f"{name} is too large for a model file: the limit is {limits.MAX_MODEL_BYTES:,} bytes."
        )
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError, MemoryError) as error:
        if FORMAT.encode() not in data[:_BYTES_IN_THE_HEAD]:
            raise InputError(f"{name} is not a pspunn model file.") from error
        raise InputError(f"{name} is cut short or damaged: {str(error) or 'too large'}.") from error
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{name} is not a pspunn model file.")
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        raise InputError(
            f"{name} is a model file of version {version}, and pspunn {pspunn.__version__} reads "
            f"up to version {VERSION}. Upgrade pspunn."
        )
    with _refusing(f"{name} is damaged"):
        return ModelRecord.model_validate(fields).build()


def _estimator(saved: SavedModel) -> Any:
    from pspunn.estimators.base import check_parameters, keep_model

    kind = getattr(pspunn, saved.estimator)
    known = inspect.signature(kind).parameters
    earlier = {name: value for name, value in _EARLIER_BEHAVIOUR.items() if name in known}
    for name in saved.parameters:
        require(name in known, f"{saved.estimator} has no parameter {name!r}")
    for name in (name for name, given in known.items() if given.default is given.empty):
        require(name in saved.parameters, f"the parameter {name!r} is missing")
    estimator = kind(**{**earlier, **saved.parameters})
    check_parameters(estimator)
    if saved.n_iter is not None:
        estimator.n_iter_ = saved.n_iter
    if saved.history is not None:
        estimator.history_ = saved.history
    for part, value in (saved.fitness or {}).items():
        setattr(estimator, f"{part}_", value)
    return keep_model(estimator, saved.model)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def _refusing(failure: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = str(error)
        if isinstance(error, ValidationError):
            first = error.errors(include_input=False)[0]
            reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        # Without its cause, which would print the offending values in full.
        raise InputError(f"{failure}: {one_line(reason[:_LONGEST_REASON]).rstrip('.')}.") from None
