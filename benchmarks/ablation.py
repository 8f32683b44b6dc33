"""Compare ways to search for the learner's structure: score against CPU time.

Every strategy lowers the same objective along the same penalties, is refined by the same solver,
and has its model chosen by the same rule. Only the source of new units differs.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.datasets import REGRESSION, Fold, all_folds, parse_arguments
from benchmarks.accuracy.report import by_dataset, markdown_table, rounded
from benchmarks.accuracy.runs import Row, encoded, score, warm_up
from benchmarks.machine import describe_machine
from pspunn.arrays import Floats
from pspunn.files import write_text
from pspunn.learner.bases import Bases
from pspunn.learner.budget import Budget
from pspunn.learner.front import shrunk_network
from pspunn.learner.losses import CrossEntropy, Loss, SquaredLoss
from pspunn.learner.objective import Fit, Layer, Objective
from pspunn.learner.path import Grower, follow_path, grow, improve
from pspunn.learner.proposals import UnitScore, trimmed
from pspunn.learner.selection import best_shrunk
from pspunn.learner.solver import fit_weights
from pspunn.learner.tuning import DEFAULT_MAX_EXPONENTS
from pspunn.optimizers import inertia
from pspunn.report.style import PALETTE, new_figure, save_figure

_MAX_HIDDEN = 12
_MOST_ROWS = 1_000
_PARTICLES = 10
_MOTION = inertia.Motion(velocity_limit=0.5)


def _swarm_minimum(
    function: inertia.Objective, n_dimensions: int, max_iter: int, rng: np.random.Generator
) -> Floats:
    swarm = inertia.Swarm.start(function, _PARTICLES, n_dimensions, _MOTION, rng)
    for weight in _MOTION.inertias(max_iter):
        swarm.step(function, _MOTION, weight)
    return swarm.best_position[swarm.leader]


def _sparse(positions: Floats) -> Floats:
    """Give each coordinate a dead zone, so that a particle can leave inputs out."""
    return np.sign(positions) * np.maximum(np.abs(positions) - 0.5, 0) * 0.5


def _swarm_unit(objective: Objective, fit: Fit, room: int, rng: np.random.Generator) -> Floats:
    gain = UnitScore(objective, fit)
    best = _swarm_minimum(lambda x: -gain(_sparse(x)), len(objective.logs), 30, rng)
    return trimmed(_sparse(best[None]), room)[0]


def _random_units(count: int, n_inputs: int, rng: np.random.Generator) -> Floats:
    return trimmed(rng.normal(0, 0.2, (count, n_inputs)), 3)


def _random_unit(objective: Objective, fit: Fit, room: int, rng: np.random.Generator) -> Floats:
    return trimmed(_random_units(1, len(objective.logs), rng), room)[0]


def _fresh(objective: Objective, exponents: Floats) -> Layer:
    bias = objective.loss.best_constant()[:, None]
    return Layer(exponents, np.pad(bias, ((0, 0), (len(exponents), 0))))


def _better_of(objective: Objective, fit: Fit, exponents: Floats, budget: Budget) -> Fit:
    """Refine the last penalty's model and a new one, and keep the better."""
    fresh = improve(objective, _fresh(objective, exponents), budget)
    fits = [improve(objective, model, budget) for model in (fit.model, fresh.model)]
    return min(fits, key=lambda each: each.value)


def _restart(objective: Objective, fit: Fit, budget: Budget) -> Fit:
    exponents = _random_units(budget.max_hidden, len(objective.logs), budget.rng)
    return _better_of(objective, fit, exponents, budget)


def _swarm_network(objective: Objective, fit: Fit, budget: Budget) -> Fit:
    """Let each particle be a whole hidden layer, as in the paper, and refine the best."""
    shape = (budget.max_hidden, len(objective.logs))

    def layer(position: Floats) -> Floats:
        return trimmed(_sparse(position.reshape(shape)), budget.max_exponents // shape[0])

    def values(positions: Floats) -> Floats:
        models = (_fresh(objective, layer(position)) for position in positions)
        return np.array([fit_weights(objective, model).value for model in models])

    best = _swarm_minimum(values, shape[0] * shape[1], 6, budget.rng)
    return _better_of(objective, fit, layer(best), budget)


SHIPPED = "Greedy, scored units (shipped)"
STRATEGIES: dict[str, Grower] = {
    SHIPPED: grow,
    "Greedy, units from a swarm": partial(grow, proposer=_swarm_unit),
    "Greedy, random units": partial(grow, proposer=_random_unit),
    "Random restarts": _restart,
    "Swarm over whole networks": _swarm_network,
}


def run(strategy: str, fold: Fold) -> Row:
    """Search one fold with one strategy."""
    warm_up()
    rng = np.random.default_rng(fold.number)
    train, test = encoded(fold)
    rows = rng.permutation(len(train))[:_MOST_ROWS]
    y, weights = fold.y_train[rows], np.ones(len(rows))
    regression = fold.task == REGRESSION
    classes, labels = np.unique(y, return_inverse=True)
    loss: Loss = (
        SquaredLoss.of(y, weights, None, None)
        if regression
        else CrossEntropy(labels, weights, n_classes=len(classes))
    )
    with threadpool_limits(1):
        start = time.process_time()
        bases, logs = Bases.fit(train[rows], np.zeros(train.shape[1], bool))
        budget = Budget(_MAX_HIDDEN, DEFAULT_MAX_EXPONENTS, rng)
        path = list(follow_path(Objective(logs, loss), bases, budget, STRATEGIES[strategy]))
        best = best_shrunk(path)
        seconds = time.process_time() - start
    outputs = shrunk_network(best, -np.inf).outputs(test)
    return {
        **fold.key,
        "task": fold.task,
        "method": strategy,
        "score": score(fold, outputs[:, 0] if regression else classes[outputs.argmax(axis=1)]),
        "exponents": best.size,
        "seconds": seconds,
    }


def _summary(runs: pd.DataFrame) -> pd.DataFrame:
    scores = by_dataset(runs, "score")
    leads = scores.sub(scores[SHIPPED], axis=0)
    return pd.DataFrame(
        {
            "Mean score": scores.mean(),
            "Lead over shipped": leads.mean(),
            "Its standard error": leads.sem(),
            "Median exponents": by_dataset(runs, "exponents").median(),
            "Mean CPU s": by_dataset(runs, "seconds").mean(),
        }
    )


def _report(runs: pd.DataFrame) -> str:
    parts = [
        "# Ablation of the structure search\n",
        f"Written by `python -m benchmarks.ablation` on: {describe_machine()}. Scores are accuracy "
        f"or R2, times 100, from at most {_MOST_ROWS:,} training rows. The strategies are "
        "described in docs/accuracy.md. Every fit is in [ablation.csv](ablation.csv).\n",
        "![Score against CPU time](ablation.png)\n",
    ]
    for task, fits in runs.groupby("task"):
        summary = _summary(fits).apply(rounded, decimals=2).reset_index(names="Strategy")
        scores = by_dataset(fits, "score").apply(rounded, decimals=1).reset_index(names="Data set")
        parts.append(markdown_table(f"Over the {task} sets", summary))
        parts.append(markdown_table(f"On each {task} set", scores))
    return "\n".join(parts)


def _draw(runs: pd.DataFrame) -> Figure:
    tasks = list(runs.groupby("task"))
    figure, grid = new_figure(1, len(tasks), (max(5 * len(tasks), 6.4), 4.6))
    for axes, (task, fits) in zip(grid[0], tasks, strict=True):
        looks = zip(_summary(fits).iterrows(), PALETTE, "*osD^", strict=False)
        for (strategy, row), colour, marker in looks:
            axes.errorbar(
                row["Mean CPU s"],
                row["Mean score"],
                row["Its standard error"],
                fmt=marker,
                color=colour,
                markersize=14 if strategy == SHIPPED else 7,
                label=strategy,
            )
        axes.set(xlabel="Mean CPU seconds of a search", title=str(task).capitalize())
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel("Mean score (bars: standard error of the lead)")
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def main() -> None:
    """Run every strategy on every fold, and write the tables and the figure."""
    arguments = parse_arguments(__doc__)
    folds = list(all_folds(arguments.folders, arguments.task, paper_seeds=1))
    jobs = (delayed(run)(strategy, fold) for fold in folds for strategy in STRATEGIES)
    runs = pd.DataFrame(Parallel(arguments.jobs, verbose=5)(jobs))
    write_text(arguments.out / "ablation.csv", runs.to_csv(index=False, float_format="%.6g"))
    save_figure(_draw(runs), arguments.out / "ablation.png")
    write_text(arguments.out / "ablation.md", page := _report(runs))
    print(page)


if __name__ == "__main__":
    main()
