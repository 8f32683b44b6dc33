"""Which rows the search learns from: not mere copies, outliers, or rows that lack a vital value."""

import warnings
from dataclasses import replace

import numpy as np

from pspunn.arrays import Booleans, Integers
from pspunn.errors import InputError, RepeatedRowsWarning
from pspunn.formula.fitting import Fit, Observations, fit
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import columns_of, constants_of, multiply
from pspunn.grouping import repeated_rows
from pspunn.learner import tuning
from pspunn.learner.gaps import gap_warning, vital_columns
from pspunn.learner.learning import Learned, Learner
from pspunn.learner.outliers import outlier_warning
from pspunn.learner.selection import corrected
from pspunn.learner.slips import Trial, any_value_cost, slip_cost, trial
from pspunn.learner.suspects import Outlier, left_by_model, suspects
from pspunn.learner.training import rounding_noise
from pspunn.model.encoding import Encoding


def learn(learner: Learner) -> Learned:
    """Return the search's result, in which mere copies of a row only add to its weight."""
    positions, n_rows = np.flatnonzero(learner.weights), len(learner.weights)
    if not len(positions):
        raise InputError("Every row has a weight of zero. At least one must be positive.")
    repeats = repeated_rows(learner.rows_of_frame(positions), learner.target[positions])
    originals = _originals(learner, positions, repeats)
    weights = np.bincount(originals, learner.weights[positions], n_rows).astype(float)
    # A trial that overflows is rejected by its loss, and is no news to the user.
    with np.errstate(all="ignore"):
        learned, left_out, encoding = _without_outliers(replace(learner, weights=weights))
    inputs_of = dict(left_out)
    copies = np.flatnonzero(np.isin(originals, list(inputs_of)))
    left_out = [Outlier(int(positions[i]), inputs_of[originals[i]]) for i in copies]
    values = tuple(_value(learner, each, encoding) for each in left_out)
    notes = [outlier_warning(values, learner.frame.index)] if values else []
    if repeats is not None and learner.groups is None:
        notes += _repeats_warnings(repeats)
    return learned._replace(outliers=values, warnings=notes + learned.warnings)


def _originals(learner: Learner, positions: Integers, repeats: Integers | None) -> Integers:
    """Return the first copy of each row, if all rows with equal inputs are mere copies."""
    if repeats is None or learner.has_sigma:
        return positions
    originals = positions[np.unique(repeats, return_index=True)[1][repeats]]
    labels = [learner.target] if learner.groups is None else [learner.target, learner.groups]
    are_copies = all((each[originals] == each[positions]).all() for each in labels)
    return originals if are_copies else positions


def _without_outliers(learner: Learner) -> tuple[Learned, list[Outlier], Encoding]:
    """Search without the suspects, and again with those that turn out to be data.

    Return the outliers too, and the encoding whose inputs they name.
    """
    positions, found = np.flatnonzero(learner.weights), list[Outlier]()
    has_slips = not (learner.keeps_outliers or learner.n_classes)
    encoded = encoding, inputs, order = learner.encoded(positions)
    if not learner.keeps_outliers:
        y = learner.target[order] * learner.sign(order)
        found = _placed(suspects(inputs, y, learner.weights[order], not has_slips), order)
    del inputs
    if found:
        encoded = learner.encoded(_without(positions, found))
    learned = learner.learned(*encoded)
    lacking, notes = _lacking(learner, learned, encoding, positions)
    searches = {} if lacking else {tuple(found): learned}

    def without(found: list[Outlier]) -> Learned:
        if (key := tuple(found)) not in searches:
            searches[key] = learner.learned(*learner.encoded(_without(positions, found), lacking))
        return searches[key]

    def confirmed(found: list[Outlier], *groups: list[Outlier]) -> list[Outlier]:
        found = _unexplained(learner, found, without(found), encoding)
        # A few rows may have hidden a form that explains these too, such as a steep end.
        for group in groups if has_slips and len(positions) <= tuning.FEW_ROWS else ():
            tried, others = ([e for e in found if (e in group) == each] for each in (True, False))
            if tried and not _are_cheaper(learner, tried, without(found), without(others)):
                found = others
        return found

    first = [each for each in found if each.row not in lacking]
    in_target = [each for each in first if each.input is None]
    found = confirmed(first, in_target, [each for each in first if each not in in_target])
    if has_slips and (more := _isolated(without(found))):
        found = confirmed(found + more, more)
    learned = without(found)
    if learner.budget.expired:  # the later searches were cut short
        learned, found = without(first), first
    if len(positions) <= tuning.FEW_ROWS and (tried := _trial(learner, found, learned)):
        sources = (None if i is None else learned.encoding.inputs[i] for i in tried.inputs)
        found = [
            Outlier(row, encoding.inputs.index(source) if source in encoding.inputs else named)
            for (row, named), source in zip(found, sources, strict=True)
        ]
    return learned._replace(warnings=notes + learned.warnings), found, encoding


def _lacking(
    learner: Learner, learned: Learned, encoding: Encoding, positions: Integers
) -> tuple[set[int], list[Warning]]:
    """Return the rows with a gap in a column that a regression needs, and a warning of them."""
    used = {learned.encoding.inputs[i].column for i in columns_of(*learned.best.formula.trees)}
    among = [index for index in sorted(used) if encoding.columns[index].has_gaps]
    if learner.n_classes or not among:
        return set(), []
    some = learned.positions[: tuning.SEARCH_ROWS]
    with warnings.catch_warnings(action="ignore"):  # encoding has warned already
        values = learned.encoding.read(learner.frame.iloc[some])
        vital = vital_columns(learned.best, learned.encoding, values, learner.target[some], among)
        if not vital:
            return set(), []
        values = encoding.read(learner.rows_of_frame(positions))
    rows = positions[np.isnan([values[index] for index in vital]).any(axis=0)].tolist()
    names = [encoding.columns[index].name for index in vital]
    return set(rows), [gap_warning(rows, names, learner.frame.index)]


def _isolated(learned: Learned) -> list[Outlier]:
    """Return the rows whose target a regressor misses by far more than all the others'."""
    rows, deviance = learned.rows, LOSSES[learned.best.loss].deviance
    predictions = learned.best.formula.outputs(rows.inputs)[:, 0]
    precisions = rows.precisions_under(learned.best.loss)
    roots = np.sqrt(precisions / precisions.max())
    sizes = np.nan_to_num(np.sqrt(deviance(rows.target, predictions)) * roots)
    least = np.nan_to_num(np.sqrt(deviance(rows.target, rows.target * (1 + 1e-6))) * roots)
    residuals = sizes * np.sign(rows.target - predictions)
    found = left_by_model(rows.inputs, residuals, least.max() + 1e-300)
    return _placed(found, learned.positions)


def _rows_of(learner: Learner, found: list[Outlier], learned: Learned) -> Observations:
    """Return some suspects' rows as a model takes them, each with the usual weight."""
    positions, encoding = [each.row for each in found], learned.encoding
    with warnings.catch_warnings(action="ignore"):  # encoding has warned already
        inputs = encoding.expand(encoding.read(learner.frame.iloc[positions]))
    weights = np.full(len(found), np.median(learned.observations().row_weights))
    return Observations(inputs, learner.target[positions], weights)


def _unexplained(
    learner: Learner, found: list[Outlier], learned: Learned, encoding: Encoding
) -> list[Outlier]:
    """Return the suspects that a model fitted without them does not predict."""
    best, fitted = learned.best, learned.rows.target
    if not found or best.held_out is None:
        return found
    deviance, new = LOSSES[best.loss].deviance, _rows_of(learner, found, learned)
    y, predictions = new.target, best.formula.outputs(new.inputs)[:, 0]
    own = deviance(fitted, best.formula.outputs(learned.rows.inputs)[:, 0])
    errors = np.nan_to_num(corrected(own, deviance(fitted, best.held_out)), posinf=0)
    usual = max(tuning.OUTLIER_LEAD**2 * errors.max(), tuning.OUTLIER_DEVIATIONS**2 * errors.mean())
    step = rounding_noise(np.append(fitted, y)) + 1e-9 * np.abs(y)
    is_usual = deviance(y, predictions) <= usual
    is_usual |= np.abs(y - predictions) <= tuning.OUTLIER_DEVIATIONS * step
    # No ratio reaches a zero, so it is explained by a prediction below all other values.
    is_usual |= (y == 0) & (np.abs(predictions) < np.abs(fitted).min() / 2)
    if len(fitted) <= tuning.FEW_ROWS and (tried := _trial(learner, found, learned)):
        # The noise may grow with the value. A far input's own leverage would excuse it here.
        is_usual |= ~tried.is_far & [each.input is None for each in found]
    # A regularised model holds a far input to its range, and so says nothing of it.
    used = [] if best.is_regularised else columns_of(best.formula.tree)
    followed = [learned.encoding.inputs[index] for index in used]
    return [
        each
        for each, is_explained in zip(found, is_usual, strict=True)
        if not is_explained
        or (each.input is not None and encoding.inputs[each.input] not in followed)
    ]


def _are_cheaper(learner: Learner, found: list[Outlier], without: Learned, whole: Learned) -> bool:
    """Tell whether a model of the other rows and some slips is shorter than a model of all."""

    def nats(learned: Learned) -> float:  # as if each row counted fully, as a slip does
        return learned.best.length / learned.rows.n_rows * len(learned.positions)

    if tried := _trial(learner, found, without):
        costs = tried.slipped
    else:
        new = _rows_of(learner, found, without)
        costs = any_value_cost(without.best.formula.tree, without.observations(), new)
    # A far input has already said that there is a slip, and where.
    is_told = [each.input is not None for each in found]
    costs = np.where(is_told, costs, slip_cost(costs, len(whole.positions)))
    is_suspect = np.isin(whole.positions, [each.row for each in found])
    # That a form is unusual is no evidence against a row, if it needs no more constants for it.
    counts = [len(each.best.formula.constants) for each in (whole, without)]
    waived = max(whole.best.cost - without.best.cost, 0) * (counts[0] <= counts[1])
    is_shorter = nats(without) + costs.sum() < nats(whole) - waived
    return bool(is_shorter) or _has_own_constant(whole, is_suspect)


def _trial(learner: Learner, found: list[Outlier], learned: Learned) -> Trial | None:
    """Hold suspects against a formula without them. A regularised model is too vague for that."""
    if not found or learner.n_classes or learned.best.is_regularised:
        return None
    new = _rows_of(learner, found, learned)
    return trial(_as_fit(learned), replace(new, target=new.target * learned.sign))


def _as_fit(learned: Learned) -> Fit:
    rows, tree = learned.observations(), multiply(learned.sign, learned.best.formula.tree)
    return fit(tree, replace(rows, target=rows.target * learned.sign), learned.best.loss, steps=0)


def _has_own_constant(learned: Learned, is_suspect: Booleans) -> bool:
    """Tell whether a constant shows on the suspects alone. It only writes down their slip."""
    if learned.best.is_regularised:
        return False
    best = _as_fit(learned)
    values = constants_of(best.tree)
    effects = np.abs(best.jacobian * [values[name] for name in best.names])
    shows = effects > tuning.OUTLIER_LEAD * np.abs(best.residuals[~is_suspect]).max()
    return bool((shows == is_suspect[:, None]).all(axis=0).any())


def _value(learner: Learner, outlier: Outlier, encoding: Encoding) -> tuple[int, str, float]:
    if outlier.input is None:
        return outlier.row, learner.target_name, float(learner.target[outlier.row])
    place = encoding.inputs[outlier.input].column
    value = encoding.read(learner.frame.iloc[[outlier.row]])[place][0]
    return outlier.row, encoding.columns[place].name, float(value)


def _placed(found: list[Outlier], positions: Integers) -> list[Outlier]:
    return [each._replace(row=int(positions[each.row])) for each in found]


def _without(positions: Integers, left_out: list[Outlier]) -> Integers:
    return np.setdiff1d(positions, [each.row for each in left_out]).astype(np.intp)


def _repeats_warnings(repeats: Integers) -> list[Warning]:
    if (n_distinct := repeats.max() + 1) >= (1 - tuning.NOTABLE_REPEATS) * len(repeats):
        return []
    message = (
        f"The {len(repeats):,} rows have only {n_distinct:,} distinct sets of inputs. Rows with "
        "equal inputs are held out together when an error is estimated; keep them together in "
        "your own cross-validation too."
    )
    return [RepeatedRowsWarning(message)]
