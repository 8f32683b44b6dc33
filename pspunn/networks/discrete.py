"""The paper's discrete problem, solved by hardlim PSO and by binary PSO (its Figure 3)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from pspunn.arrays import Floats
from pspunn.optimizers.inertia import Motion, next_velocity

_N_VARIABLES = 3
_PLACE_VALUES = 2.0 ** np.arange(9, -1, -1)
_BINARY_LIMIT = 6.0
_MOTIONS = {"falling": Motion(), "constant": Motion(inertia_start=1.0, inertia_end=1.0)}


def decode(bits: Floats) -> Floats:
    """Read every ten bits of the last axis as ``(decimal - 512) / 100``, the paper's equation 8."""
    return (bits.reshape(*bits.shape[:-1], -1, len(_PLACE_VALUES)) @ _PLACE_VALUES - 512) / 100


def de_jong(bits: Floats) -> Floats:
    """Return De Jong's F1, the sum of the squared variables: the paper's equation 7."""
    return np.square(decode(bits)).sum(axis=-1)


def compare_optimisers(
    runs: int,
    n_particles: int,
    max_iter: int,
    velocity_limits: Sequence[float],
    seed: int,
    controls: bool = False,
) -> pd.DataFrame:
    """Run binary PSO at an inertia of 1, and hardlim PSO at a falling one and each velocity limit.

    With `controls`, each also runs at the other's inertia, and random guessing joins them.

    Returns
    -------
    DataFrame
        Columns ``optimiser`` ("binary", "hardlim" or "random"), ``velocity_limit``, ``inertia``
        ("falling", "constant" or "none"), ``run`` (from 0), ``iteration`` (from 1) and
        ``best_value``. Runs with one number are paired: they start from the same bits and draw
        the same r1 and r2.
    """
    contenders = [("binary", _BINARY_LIMIT, "constant")]
    contenders += [("hardlim", float(limit), "falling") for limit in velocity_limits]
    if controls:
        contenders += [("binary", _BINARY_LIMIT, "falling")]
        contenders += [("hardlim", float(limit), "constant") for limit in velocity_limits]
        contenders += [("random", 0.0, "none")]  # at a velocity of 0, each bit is a fair coin
    run, iteration = np.indices((runs, max_iter)).reshape(2, -1)
    tables = []
    for name, limit, inertia in contenders:
        motion = replace(_MOTIONS.get(inertia, Motion()), velocity_limit=limit)
        values = _search(name != "hardlim", motion, runs, n_particles, max_iter, seed)
        setting = {"optimiser": name, "velocity_limit": limit, "inertia": inertia}
        course = {"run": run, "iteration": iteration + 1, "best_value": values.ravel()}
        tables.append(pd.DataFrame(setting | course))
    return pd.concat(tables, ignore_index=True)


def _search(
    binary: bool, motion: Motion, runs: int, n_particles: int, max_iter: int, seed: int
) -> Floats:
    """Return the best value so far, of shape (runs, max_iter). All runs move at once."""
    rng, coin = np.random.default_rng(seed).spawn(2)
    shape = (runs, n_particles, _N_VARIABLES * len(_PLACE_VALUES))
    limit = motion.velocity_limit
    position = rng.uniform(-1, 1, shape)
    velocity = limit * rng.uniform(-1, 1, shape)
    best_value = de_jong(_hardlim(position))
    if binary:
        position = _hardlim(position)
    best_position = position.copy()
    history = np.empty((runs, max_iter))
    for iteration, inertia in enumerate(motion.inertias(max_iter)):
        leaders = best_position[np.arange(runs), best_value.argmin(axis=1), None]
        r1, r2 = rng.random((2, *shape))
        velocity = next_velocity(
            velocity, position, best_position, leaders, inertia, motion.c1, motion.c2, r1, r2
        ).clip(-limit, limit)
        if binary:
            position = bits = (coin.random(shape) < expit(velocity)).astype(float)  # equation 5
        else:
            position = position + motion.constriction * velocity  # equation 3
            bits = _hardlim(position)
        value = de_jong(bits)
        improved = value < best_value
        best_position[improved], best_value[improved] = position[improved], value[improved]
        history[:, iteration] = best_value.min(axis=1)
    return history


def _hardlim(position: Floats) -> Floats:
    return (position >= 0).astype(float)  # equation 6
