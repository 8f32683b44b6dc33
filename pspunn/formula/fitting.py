"""The one fit of a formula's constants, with their covariance and the held-out errors.

The kernel knows weighted least squares alone. Any other loss is a sequence of such problems, each
linearised at the last predictions: iteratively reweighted least squares.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.formula.losses import LOSSES, Loss
from pspunn.formula.operators import OPERATORS
from pspunn.formula.program import Bounds, Features, Program, linear_constants
from pspunn.formula.tree import Node, with_constants

__all__ = ["Fit", "Observations", "best_starts", "fit", "gradient", "linear_constants"]

MOST_LEVERAGE = 0.99  # a row that alone fixes a constant gets a large but finite held-out error
_BATCH = 2**21  # entries of an array that is made for some rows at a time
_TOLERANCE = 1e-14
_REWEIGHTINGS = 30


@dataclass(frozen=True)
class Observations:
    """The rows that a formula is fitted to.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    target : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_rows,) or None
        What each row's deviance is multiplied by.
    groups : ndarray of shape (n_rows,) or None
        Numbers from 0. The rows of a group are held out together.
    times, sequence : ndarray of shape (n_rows,) or None
        Each row's place by a clock, and in the user's table.
    """

    inputs: Floats
    target: Floats
    weights: Floats | None = None
    groups: Integers | None = None
    times: Integers | None = None
    sequence: Integers | None = None

    def take(self, rows: Integers | slice) -> "Observations":
        """Return some of the rows."""
        by_row = self.weights, self.groups, self.times, self.sequence
        taken: list[Any] = [None if each is None else each[rows] for each in by_row]
        return Observations(self.inputs[rows], self.target[rows], *taken)

    @cached_property
    def features(self) -> Features:
        """The values of the subtrees that fits to these rows have needed."""
        return Features(self.inputs)

    @cached_property
    def row_weights(self) -> Floats:
        """The weights, which are all 1 if none were given."""
        return np.ones(len(self.target)) if self.weights is None else self.weights


def deviance(observations: Observations, loss: Loss, predictions: Floats) -> float:
    """Return the weighted sum of the rows' deviances, which is infinite if one is undefined."""
    with np.errstate(all="ignore"):
        total = float(observations.row_weights @ loss.deviance(observations.target, predictions))
    if loss.may_be_certain:  # where the target is not at the same limit, the total is infinite
        is_allowed = not loss.is_positive or loss.accepts(predictions).all()
    else:
        is_allowed = not loss.is_positive or predictions.min() > 0
    return total if is_allowed and total < np.inf else np.inf


def linearised(
    observations: Observations, loss: Loss, predictions: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the target and square-root weights whose least squares stand for `loss` nearby.

    Without predictions, the loss is linearised near the target itself.
    """
    target, roots = np.array(observations.target, dtype=float), np.sqrt(observations.row_weights)
    if predictions is None:
        predictions = target if loss.transform else target + np.abs(target).mean() / 10
        predictions = (target + 0.5) / 2 if loss.is_share else predictions
    with np.errstate(all="ignore"):
        if loss.transform:
            operator = OPERATORS[loss.transform]
            transformed = operator.value(predictions / loss.unit)
            slopes = operator.derivatives[0](predictions / loss.unit, transformed) / loss.unit
            target = predictions + (operator.value(target / loss.unit) - transformed) / slopes
            roots = roots * slopes
        if loss.variance:
            variances = loss.variance(predictions)
            roots = np.where(variances == 0, 0, roots / np.sqrt(variances))
    return target, roots


@dataclass(frozen=True, eq=False)
class Fit:
    """A formula whose constants have been fitted.

    Attributes
    ----------
    tree : Node
    deviance : float
        Infinite if the formula is undefined on some row.
    converged : bool
    predictions : ndarray of shape (n_rows,)
    """

    tree: Node
    observations: Observations
    loss: Loss
    deviance: float
    converged: bool
    predictions: Floats

    @cached_property
    def _program(self) -> Program:
        return Program(self.tree, self.observations.features)

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        return linearised(self.observations, self.loss, self.predictions)

    @property
    def names(self) -> list[str]:
        """The constants, in the order of `jacobian` and `covariance`."""
        return list(self._program.values)

    @property
    def roots(self) -> Floats:
        """What turns a change of each prediction into one of its residual."""
        return self._linearised[1]

    @cached_property
    def residuals(self) -> Floats:
        """The weighted residuals, on the loss's scale."""
        return (self._linearised[0] - self.predictions) * self.roots

    @cached_property
    def jacobian(self) -> Floats:
        """The weighted derivatives on the loss's scale: (n_rows, n_constants)."""
        return _gradient(self._program)[1] * self.roots[:, None]

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats, Floats]:
        norms = np.linalg.norm(self.jacobian, axis=0)
        norms[~((norms > 0) & (norms < np.inf))] = 1.0
        left, singular, right = np.linalg.svd(
            np.nan_to_num(self.jacobian / norms), full_matrices=False
        )
        return left, singular, right / norms

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns that span the Jacobian's."""
        left, singular, _ = self._decomposition
        return left[:, singular > 1e-13]

    @cached_property
    def covariance_root(self) -> Floats:
        """A matrix R for which R'R is `covariance`."""
        _, singular, right = self._decomposition
        return right / np.maximum(singular, 1e-15)[:, None]

    @cached_property
    def covariance(self) -> Floats:
        """The inverse of J'J. It is huge along any direction that the rows do not determine."""
        return self.covariance_root.T @ self.covariance_root

    def leverages_of(self, new: Observations) -> Floats:
        """Return the variance of each new row's prediction, over that of its noise."""
        predictions, slopes = gradient(self.tree, new.inputs)
        roots = linearised(new, self.loss, predictions)[1]
        return np.square(slopes * roots[:, None] @ self.covariance_root.T).sum(axis=1)

    @cached_property
    def held_out_predictions(self) -> Floats:
        """Each row's prediction had its group been left out, by one Gauss-Newton step."""
        basis, ones = self.basis.T, np.ones(len(self.predictions))
        shifts = held_out_shifts(
            lambda rows: basis[:, rows], len(basis), -self.residuals, ones, self.observations.groups
        )
        changes = np.divide(shifts, self.roots, out=np.zeros_like(shifts), where=self.roots != 0)
        if self.loss.is_positive:
            with np.errstate(all="ignore"):
                return self.predictions * np.exp(changes / self.predictions)
        return self.predictions + changes

    @cached_property
    def held_out(self) -> Floats:
        """Each row's deviance at its held-out prediction, without its weight."""
        with np.errstate(all="ignore"):
            return self.loss.deviance(self.observations.target, self.held_out_predictions)


def fit(
    tree: Node,
    observations: Observations,
    loss: str | Loss = "squared",
    *,
    bounds: Bounds | None = None,
    steps: int = 200,
    tolerance: float = _TOLERANCE,
) -> Fit:
    """Fit the constants of `tree`, from the values that they have in it.

    Parameters
    ----------
    tree : Node
        Its linear constants need no values. Any other constant without one starts at 1.
    observations : Observations
    loss : str or Loss
    bounds : mapping, optional
        The least and greatest value of some constants. None is no limit.
    steps : int
        The most trials of Levenberg-Marquardt.
    tolerance : float
        The fit stops when a step promises to remove less than this share of the deviance.
    """
    loss = LOSSES[loss] if isinstance(loss, str) else loss
    program = Program(tree, observations.features, bounds)
    constants = _starts(program, tree, observations, loss, [{}], bounds)
    is_reweighted = bool(loss.transform or loss.variance)
    least, predictions, converged = np.inf, None, False
    if is_reweighted and not np.isnan(list(program.values.values())).any():
        given = program.differentiate(constants[0], jacobian=False)[0]
        least = deviance(observations, loss, given)
        predictions = given if least < np.inf else None
    trial = constants.copy()
    share = 1.0
    for _ in range(min(_REWEIGHTINGS, steps + 1) if is_reweighted else 1):
        target, roots = linearised(observations, loss, predictions)
        if predictions is not None and share < 1:  # the last step overshot
            target = predictions + share * (target - predictions)
        _, flags, values = program.minimise(trial, target, roots, steps, tolerance)
        reached = deviance(observations, loss, values)
        if predictions is None or reached <= least:
            is_settled = not is_reweighted or least - reached <= tolerance * reached
            least, predictions, constants = reached, values, trial.copy()
            converged = bool(flags[0]) and is_settled and reached < np.inf
            if is_settled or reached == np.inf:
                break
        elif share < 0.01 or reached - least <= tolerance * least:
            converged = bool(flags[0])
            break
        else:
            trial, share = constants.copy(), share / 4
    assert predictions is not None
    fitted = with_constants(tree, dict(zip(program.names, constants[0].tolist(), strict=True)))
    return Fit(fitted, observations, loss, least, converged, predictions)


def _starts(
    program: Program,
    tree: Node,
    observations: Observations,
    loss: Loss,
    starts: Sequence[Mapping[str, float]],
    bounds: Bounds | None,
) -> Floats:
    """Return starts in the kernel's order. A bounded linear constant with no value is solved."""
    matrix = np.array([program.start(start) for start in starts], dtype=float)
    if not bounds:
        return matrix
    free = Program(tree, observations.features)
    solved = program.within_bounds(matrix)[:, [program.names.index(name) for name in free.names]]
    solved = np.ascontiguousarray(solved)
    free.minimise(solved, *linearised(observations, loss), 0, 0.0)
    for place, name in enumerate(free.names[: free.n_linear]):
        if np.isnan(program.values[name]):
            missing = [name not in start for start in starts]
            matrix[missing, program.names.index(name)] = solved[missing, place]
    return program.within_bounds(matrix)


def best_starts(
    tree: Node,
    observations: Observations,
    starts: Sequence[Mapping[str, float]],
    count: int,
    loss: str | Loss = "squared",
    *,
    bounds: Bounds | None = None,
    steps: int = 0,
) -> list[Node]:
    """Return `tree` at the `count` starts with least error, after `steps` trials from each.

    A start at which the formula is undefined on some row is left out.
    """
    loss = LOSSES[loss] if isinstance(loss, str) else loss
    program = Program(tree, observations.features, bounds)
    matrix = _starts(program, tree, observations, loss, starts or [{}], bounds)
    errors, _, _ = program.minimise(matrix, *linearised(observations, loss), steps, 1e-8)
    return [
        with_constants(tree, dict(zip(program.names, matrix[row].tolist(), strict=True)))
        for row in np.argsort(errors, kind="stable")[:count]
        if errors[row] < np.inf
    ]


def _gradient(program: Program) -> tuple[Floats, Floats]:
    values, jacobian = program.differentiate(np.array(program.start(), dtype=float))
    return values, jacobian[[program.names.index(name) for name in program.values]].T


def gradient(tree: Node, inputs: Floats) -> tuple[Floats, Floats]:
    """Return a formula's values, and its derivatives by its constants: (n_rows, n_constants)."""
    return _gradient(Program(tree, Features(inputs)))


def held_out_shifts(
    whitened: Callable[[Integers | slice], Floats],
    width: int,
    slope: Floats,
    curvature: Floats,
    groups: Integers | None,
) -> Floats:
    """Return how each row's output would move without its group, by one Newton step.

    `whitened` gives some rows' derivatives, of shape (width, n_rows), in coordinates that make the
    Hessian the identity. `slope` and `curvature` are those of each row's loss by its output.
    """
    shifts = np.empty(len(slope))
    if groups is None:
        for part in batches(len(slope), width):
            variances = np.square(whitened(part)).sum(axis=0)
            leverages = np.minimum(variances * curvature[part], MOST_LEVERAGE)
            shifts[part] = variances * slope[part] / (1 - leverages)
        return shifts
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        for part in batches(len(members), size * width):
            rows = members[part]
            reach = whitened(rows.ravel()).T.reshape(*rows.shape, width)
            weighted = (reach * curvature[rows, None] * MOST_LEVERAGE).mT
            slopes = slope[rows, None]
            # The same step either way, by the Woodbury identity; solve the smaller system.
            if size <= width:
                step = reach.mT @ np.linalg.solve(np.eye(size) - (reach @ weighted).mT, slopes)
            else:
                step = np.linalg.solve(np.eye(width) - weighted @ reach, reach.mT @ slopes)
            shifts[rows] = (reach @ step)[..., 0]
    return shifts


def batches(count: int, width: int) -> list[slice]:
    """Split `count` rows so that `width` values for each row of a batch take little memory."""
    size = max(1, _BATCH // max(width, 1))
    return [slice(start, start + size) for start in range(0, count, size)]
