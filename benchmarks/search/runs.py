"""Fit the problems of a track, by the learner or by a rival, and judge them."""

import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.runs import Row
from benchmarks.search.rivals import RIVALS, run_rival
from benchmarks.search.tracks import Problem
from pspunn import ProductUnitRegressor

OURS = "pspunn"
STALL_MULTIPLE, STALL_SECONDS = 3, 2


def _key(problem: Problem) -> Row:
    return {"problem": problem.name, "group": problem.group, "seed": problem.seed}


@cache
def _warm_up() -> None:
    """Load the compiled code of the search and of the lasso path, so that no fit pays for it."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (60, 2))
    ProductUnitRegressor(random_state=0).fit(X, np.sin(X.prod(axis=1)) + rng.normal(size=60))


def run_ours(problem: Problem) -> Row:
    """Fit each task with the defaults. The seconds are those of one fit, the formula the last's."""
    predictions, seconds = [], []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        _warm_up()
        for task in problem.tasks:
            model = ProductUnitRegressor(loss=task.loss, random_state=problem.seed)
            start = process_time()
            model.fit(task.X, task.y, sigma=task.sigma)
            seconds.append(process_time() - start)
            predictions.append(model.predict(task.X_test))
        verdict = problem.judge(np.concatenate(predictions))
        formula = " ".join(model.formula().split("\n\n")[0].split())
    return _key(problem) | verdict._asdict() | {"seconds": np.mean(seconds), "formula": formula}


def run_against(name: str, problems: list[Problem], budget: float) -> Iterator[Row]:
    """Run a rival, for about `budget` CPU seconds a fit. A crash or a stall solves nothing.

    Their own limits are in whole seconds of wall time. So each fit is given an effort instead: the
    evaluations that the budget buys at the median pace of the fits before it.
    """
    start = partial(ProcessPoolExecutor, 1, get_context("fork"))
    worker, paces, limit = start(), [], STALL_MULTIPLE * budget + STALL_SECONDS
    try:
        for problem in problems:
            effort = budget * float(np.median(paces or [RIVALS[name].pace]))
            job = worker.submit(run_rival, name, problem.tasks[0], effort, problem.seed, limit)
            try:
                front, seconds = job.result()
            except BrokenExecutor:
                worker = start()
                yield _key(problem) | {"solved": False, "on_front": False}
                continue
            paces.append(effort / seconds)
            with warnings.catch_warnings(action="ignore"):
                verdicts = [problem.judge(predictions) for predictions in front]
            on_front = any(verdict.solved for verdict in verdicts)
            yield _key(problem) | verdicts[0]._asdict() | {"on_front": on_front, "seconds": seconds}
    finally:
        worker.shutdown()
