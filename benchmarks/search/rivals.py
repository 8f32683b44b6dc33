"""Operon and eggp: their settings, and the scaling and polishing that we do for them."""

import os
import re
import signal
import time
import warnings
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from benchmarks.search.tracks import SRSD_LIMIT, Task, judge_exact, sizes_of
from pspunn.arrays import Floats

OPERON_NODES, EGGP_NODES = 30, 20  # eggp's default is 15, and it stalls more with more
POLISHED_R2 = 0.99
_POLISHING_STEPS = 25
_NAMES = {"np": np, "min": np.minimum, "max": np.maximum} | {
    name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "inf", "nan")
}


class Expression(NamedTuple):
    """A rival's model, as NumPy code in the columns of ``x`` and the constants ``t``."""

    code: str
    constants: Floats

    def function(self, X: Floats) -> Callable[[Floats], Floats]:
        """Return the values at `X` as a function of the constants."""
        function = eval(f"lambda x, t: {self.code}", dict(_NAMES))
        return lambda constants: np.real(function(X, constants)) + np.zeros(len(X))

    def __call__(self, X: Floats) -> Floats:
        """Return the values at `X`."""
        return self.function(X)(self.constants)


def from_operon(text: str) -> Expression:
    """Read a model as Operon prints it. A whole number there is a square's exponent."""
    number, places = r"-?\d+\.\d+", count()
    code = re.sub(number, lambda _: f"t[{next(places)}]", text).replace("^", "**")
    code = re.sub(r"X(\d+)", lambda found: f"x[:, {int(found[1]) - 1}]", code)
    return Expression(code, np.array(re.findall(number, text), float))


def operon(task: Task, effort: float, seed: int) -> tuple[list[Expression], float]:
    """Return Operon's front, its own choice first, and the CPU seconds."""
    from pyoperon.sklearn import SymbolicRegressor

    symbols = "add,sub,mul,div,pow,square,sqrt,exp,log,sin,cos,constant,variable"
    model = SymbolicRegressor(
        allowed_symbols=symbols + (",tanh,fmin" if task.noise else ""),  # "fmin" gives it max
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=OPERON_NODES,
        population_size=int(np.clip(np.sqrt(effort), 20, 1000)),
        generations=1_000_000,
        max_evaluations=int(effort),
        uncertainty=[task.noise or 1e-6],  # single precision is noise to it
        random_state=seed,
    )
    start = time.process_time()
    model.fit(task.X, task.y)
    seconds = time.process_time() - start
    front = sorted(model.pareto_front_, key=lambda each: each["tree"] is not model.model_)
    return [from_operon(model.get_model_string(each["tree"], 30)) for each in front], seconds


def eggp(task: Task, effort: float, seed: int) -> tuple[list[Expression], float]:
    """Return eggp's front, its own choice first, and the CPU seconds. It takes no seed."""
    os.environ["GHCRTS"] = "-N1"  # it starts four threads unless told
    from eggp import EGGP

    population = int(np.clip(1.5 * np.sqrt(effort), 5, 500))
    model = EGGP(
        gen=max(round(effort / population), 1),
        nPop=population,
        maxSize=EGGP_NODES,
        nonterminals="add,sub,mul,div,power,square,sqrt,exp,log,sin,cos"
        + (",tanh,abs" if task.noise else ""),
        optRepeat=1,
    )
    start = time.process_time()
    model.fit(task.X, task.y)
    seconds = time.process_time() - start
    front = model.results.replace({"loss_train": {"NA": np.inf}}).astype({"loss_train": float})
    return [
        Expression(row.Numpy, np.array(row.theta.replace(";", " ").split(), float))
        for row in front.sort_values("loss_train").itertuples()
    ], seconds


class Rival(NamedTuple):
    """How to run a rival, and a first guess at the effort that takes it a CPU second."""

    run: Callable[[Task, float, int], tuple[list[Expression], float]]
    package: str
    pace: float


RIVALS = {"Operon": Rival(operon, "pyoperon", 150_000), "eggp": Rival(eggp, "eggp", 300)}


def scaled(task: Task) -> tuple[Task, float]:
    """Return `task` with columns near 1 in size, and the factor that restores the target.

    A column that lies further from zero than it is wide, such as a year, is shifted too. That
    would hide a product, so exact rows are not shifted.
    """
    low, width = task.X.min(axis=0), np.ptp(task.X, axis=0)
    shift = np.where((low > width) & (task.noise > 0), low, 0)
    size = np.quantile(np.abs(task.X - shift), 0.5, axis=0)
    size, factor = np.where(size > 0, size, 1), float(task.y.std())
    X, X_test = (task.X - shift) / size, (task.X_test - shift) / size
    return Task(X, task.y / factor, X_test, noise=task.noise / factor), factor


def polished(model: Expression, X: Floats, y: Floats) -> Expression:
    """Refit the constants of a near model in double precision, on the errors that SRSD counts."""
    values, sizes = model.function(X), sizes_of(y)
    unexplained = np.mean(np.square(values(model.constants) - y)) / y.var()
    if not (len(model.constants) and unexplained <= 1 - POLISHED_R2):
        return model
    best = least_squares(
        lambda constants: np.clip(
            np.nan_to_num((values(constants) - y) / sizes, nan=1e50), -1e50, 1e50
        ),
        model.constants,
        method="lm",
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
        max_nfev=_POLISHING_STEPS * (len(model.constants) + 1),
    )
    return Expression(model.code, best.x)


def run_rival(
    name: str, task: Task, effort: float, seed: int, limit: float
) -> tuple[list[Floats], float]:
    """Return the predictions of each model on a rival's front, its choice first, and its seconds.

    On exact rows the choice is the polished model that best fits the training rows. The process
    ends if this takes over `limit` CPU seconds, as eggp can stall and cannot be interrupted.
    """
    signal.setitimer(signal.ITIMER_PROF, limit)
    task, factor = scaled(task)
    with warnings.catch_warnings(action="ignore"):
        front, seconds = RIVALS[name].run(task, effort, seed)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if not task.noise:
            front = _by_exactness(front, task)
        return [factor * model(task.X_test) for model in front], seconds


def _by_exactness(front: list[Expression], task: Task) -> list[Expression]:
    judged: list[tuple[float, Expression]] = []
    for model in sorted(front, key=lambda model: len(model.code)):
        better = polished(model, task.X, task.y)
        judged.append((judge_exact(task.y, better(task.X)).miss, better))
        if judged[-1][0] <= SRSD_LIMIT / 100:
            break
    return [model for _, model in sorted(judged, key=lambda each: each[0])]
