"""Whole fits beside the baselines, and the kernel beside the processor's limit."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np

from benchmarks.speed.baselines import fit_with_numpy, fit_with_pyswarms, numpy_fitness
from benchmarks.speed.findings import Findings
from pspunn import PSPUNNClassifier
from pspunn.arrays import Floats, Integers
from pspunn.data.embedded import EMBEDDED, load_embedded
from pspunn.model.product import Scaling
from pspunn.networks.fitness import Fitness
from pspunn.networks.kernel_search import CompiledFitness
from pspunn.optimizers.problem import Problem

_SEED = 0
_EXP_FLOPS = 23  # ten multiply-adds, and three additions to split off the whole part

Fit = Callable[[Floats, Integers, bool, int, int], float]


def _training_rows(name: str) -> tuple[Floats, Integers]:
    X, y = load_embedded(name)
    kept = np.arange(len(y)) % 3 != 0
    return X.to_numpy(float)[kept], np.unique(y.to_numpy()[kept], return_inverse=True)[1]


def _median_seconds(call: Callable[[], object], budget: float) -> tuple[float, object]:
    """Time `call` five times, or fewer once `budget` seconds are spent. Return its result too."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < budget:
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return statistics.median(seconds), result


def _fit_with_kernel(X: Floats, y: Integers, flags: bool, max_iter: int, seed: int) -> float:
    model = PSPUNNClassifier(learn_structure=flags, max_iter=max_iter, random_state=seed)
    return model.fit(X, y).history_.best_fitness.iloc[-1]


def _race(
    rivals: dict[str, Fit], flags: bool, quick: bool
) -> tuple[list[dict[str, str]], dict[str, float]]:
    """Return a row for each data set, and how many times faster than NumPy the kernel is on it."""
    rows, ratios = [], {}
    for name, dataset in EMBEDDED.items():
        X, y = _training_rows(name)
        seconds, fitnesses = {}, {}
        for label, fit in {"Kernel": _fit_with_kernel, **rivals}.items():
            fit(X, y, flags, 1, _SEED)  # imports, and compiles or loads
            run = partial(fit, X, y, flags, 10 if quick else 2000, _SEED)
            seconds[label], fitnesses[label] = _median_seconds(run, budget=0.1 if quick else 5)
        ratios[dataset.label] = seconds["NumPy"] / seconds["Kernel"]
        rows.append(
            {
                "Data": f"{dataset.label}, {len(X):,} x {X.shape[1]}",
                **{f"{label}, s": f"{value:#.3g}".rstrip(".") for label, value in seconds.items()},
                **{f"{r} / kernel": f"{seconds[r] / seconds['Kernel']:.1f}" for r in rivals},
                f"Best fitness: {', '.join(fitnesses)}": ", ".join(
                    f"{value:.6f}" for value in fitnesses.values()
                ),
            }
        )
    return rows, ratios


def pspunn(quick: bool) -> Findings:
    """Time PSPUNN with the paper's settings."""
    rows, ratios = _race({"NumPy": fit_with_numpy, "pyswarms": fit_with_pyswarms}, True, quick)
    mean = statistics.geometric_mean(ratios.values())
    return Findings(
        "PSPUNN",
        "The paper's settings on two thirds of the rows, with one thread. Each time is the median "
        "processor time of five whole fits after compilation, or of as many as start within 5 s. "
        "The NumPy baseline has a vectorised swarm step and one `lstsq` a particle, and starts "
        "from the kernel's seed. "
        f"pyswarms {version('pyswarms')} drives the same NumPy fitness for as many evaluations, "
        "with random numbers of its own. "
        f"The geometric mean of NumPy / kernel is {mean:.1f}.",
        rows,
    )


def fhmax(quick: bool) -> Findings:
    """Time the fixed structure of 40 units."""
    rows, _ = _race({"NumPy": fit_with_numpy}, False, quick)
    return Findings(
        "PSO-FHmax",
        "40 units and no flags, measured in the same way as PSPUNN.",
        rows,
    )


def evaluate(quick: bool) -> Findings:
    """Time `problem.evaluate` as an optimiser of the user's meets it."""
    rows = []
    for name, dataset in EMBEDDED.items():
        X, y = _training_rows(name)
        kernel, plain = _seconds_per_batch(X, y, 2 if quick else 50)
        rows.append(
            {
                "Data": f"{dataset.label}, {len(X):,} x {X.shape[1]}",
                "problem.evaluate, ms": f"{1e3 * kernel:.3f}",
                "NumPy, ms": f"{1e3 * plain:.3f}",
                "NumPy / problem.evaluate": f"{plain / kernel:.1f}",
            }
        )
    return Findings(
        "problem.evaluate against plain NumPy, batches of ten",
        "Processor time for ten positions drawn from [-1, 1], which have about 20 units each: the "
        "median of five passes over the same batches. It includes the problem's checks and "
        "records. Every position is scored in full, with no `to_beat`.",
        rows,
    )


def _seconds_per_batch(X: Floats, y: Integers, n_batches: int) -> list[float]:
    """Return the time of `problem.evaluate`, and that of NumPy."""
    plain, dimension = numpy_fitness(X, y, True)
    batches = np.random.default_rng(_SEED).uniform(-1, 1, (n_batches, 10, dimension))
    seconds = []

    def race(problem: Problem, _: object) -> None:
        np.testing.assert_allclose(problem.evaluate(batches[0]), plain(batches[0]), atol=1e-6)
        for score in (problem.evaluate, plain):
            passes = partial(lambda score: [score(batch) for batch in batches], score)
            seconds.append(_median_seconds(passes, budget=5)[0] / n_batches)

    PSPUNNClassifier(optimizer=race).fit(X, y)
    return seconds


def arithmetic(quick: bool) -> Findings:
    """Compare the kernel's rate of arithmetic with the best that this core reaches."""
    size = 300 if quick else 1500
    matrices = np.random.default_rng(_SEED).random((2, size, size))
    peak = 2 * size**3 / _median_seconds(partial(np.matmul, *matrices), budget=5)[0]
    rows = []
    for name in ("wine", "page-blocks"):
        X, y = _training_rows(name)
        log_bases = Scaling.to_paper_range(X).log_bases(X)
        for n_units in (2, 10, 40):
            # For each unit and row: its logarithm, exp, its class sum and half a Gram row.
            flops = n_units * len(X) * (2 * X.shape[1] + _EXP_FLOPS + 1 + n_units + 1)
            flops += (n_units + 1) ** 3 // 3 + 2 * (n_units + 1) ** 2 * (y.max() + 1)
            n_particles = 1 + (10**7 if quick else 10**9) // flops
            problem = Fitness(log_bases, y, n_units, learn_structure=False)
            positions = np.random.default_rng(_SEED).normal(size=(n_particles, problem.dimension))
            seconds = _median_seconds(partial(CompiledFitness(problem), positions), budget=5)[0]
            rate = flops * n_particles / seconds
            rows.append(
                {
                    "Data": EMBEDDED[name].label,
                    "Units": str(n_units),
                    "Flops a particle": f"{flops:,}",
                    "Microseconds": f"{1e6 * seconds / n_particles:.1f}",
                    "Gflop/s": f"{rate / 1e9:.1f}",
                    "Share of the limit": f"{rate / peak:.0%}",
                }
            )
    return Findings(
        "Distance from the arithmetic limit",
        f"The limit is {peak / 1e9:.1f} Gflop/s, which BLAS reaches on one core when it multiplies "
        f"two float64 matrices of order {size:,}. The kernel scores random particles on all rows, "
        "with none ruled out. Only the flops that the method needs are counted, not those spent "
        "on padding or on the checks between stages.",
        rows,
    )
