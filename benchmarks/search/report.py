"""The page of the search's benchmarks."""

import numpy as np
import pandas as pd

from benchmarks.accuracy.report import markdown_table
from benchmarks.machine import describe_machine
from benchmarks.search.rivals import EGGP_NODES, OPERON_NODES, POLISHED_R2
from benchmarks.search.runs import OURS, STALL_MULTIPLE, STALL_SECONDS
from benchmarks.search.tracks import (
    EVERYDAY,
    N_FOLDS,
    NIST,
    NIST_LIMIT,
    REAL,
    REAL_LIMIT,
    SRSD,
    SRSD_LIMIT,
)

TITLES = {EVERYDAY: "Everyday curves", REAL: "Real curves", NIST: "NIST", SRSD: "SRSD"}
_NOTES = {
    EVERYDAY: "Simulated on their real scales, with 8 to 400 rows and 1% to 5% of noise. A curve "
    "is found if the model misses the truth by at most twice what the true form's fit does, and "
    "stays within a tenth of the truth's greatest value for half a range beyond the data.",
    REAL: f"The ratio is the learner's root mean squared error on {N_FOLDS} held-out folds, over "
    "that of the field's own model, fitted by FormulaRegressor on the same folds. Each subject is "
    "a curve; of the chicks, every fifth. Errors of mercury and steam are in logarithms, and those "
    "of dnase-means in units of each row's sigma. Dates are given as decimal years. A held-out "
    "first or last row is an extrapolation, and an undefined prediction gives an infinite ratio.",
    NIST: 'The learner gets the rows and `loss="squared"`, but no formula. A problem is solved if '
    f"the sum of squares is at most {NIST_LIMIT} times the certified one. That is a test of the "
    "fit, not of the form.",
    SRSD: "The Feynman equations on the ranges of Matsubara et al. (2024), with 200 exact rows. An "
    f"equation is solved if the model is within {SRSD_LIMIT:g} of the truth, relatively, on 99% of "
    "1,000 new rows. This forgives a term too small to show, so it is easier than the published, "
    "symbolic test.",
}
_RIVALS = (
    "A rival's budget is a multiple of pspunn's median CPU time on the track when the rival was "
    "run. It is spent as a number of evaluations, so the table gives the time really used. Rivals "
    "run on the first seed. Where they have fewer problems than the track, these are evenly spaced "
    "through its list, and pspunn is scored on the same ones. A fit that takes over "
    f"{STALL_MULTIPLE} times its budget and {STALL_SECONDS} seconds more has stalled: it is "
    "stopped, counts as a miss, and is left out of the times.\n\n"
    "Both have arithmetic, powers, squares, roots, exp, log, sin and cos, and on the curves tanh "
    f"and max or abs. Operon has up to {OPERON_NODES} nodes and eggp {EGGP_NODES}. They get "
    "one thread and scaled columns, and fit their constants by squared error. "
    "On the curves Operon chooses by description length, given "
    'the true noise, and eggp by training error, as its `predict` does. "Any on its front" lets '
    "the judge choose, so no rule of selection could do better. Operon works in single precision, "
    f"and both stop short of {SRSD_LIMIT:g}. So on SRSD we refit each of their models with R2 over "
    f"{POLISHED_R2} in double precision, on relative errors and free of charge, and take the one "
    "that best fits the training rows. eggp takes no seed, so its figures vary between runs. "
    "These budgets say nothing of what either finds in minutes or hours."
)


def _share(is_solved: pd.Series) -> str:
    return f"{is_solved.sum()} of {len(is_solved)} ({is_solved.mean():.0%})"


def _seconds(fits: pd.DataFrame) -> dict[str, str]:
    seconds = fits["seconds"]
    return {"Median CPU s": f"{seconds.median():.2f}", "Mean CPU s": f"{seconds.mean():.2f}"}


def _missed(track: str, name: str, fits: pd.DataFrame) -> str:
    if track == EVERYDAY:
        return f"{name} ({(~fits['solved']).sum()} of {len(fits)})"
    return name if track == SRSD else f"{name} ({fits['miss'].item():.3g})"


def _track_table(track: str, fits: pd.DataFrame) -> str:
    groups = dict(list(fits.groupby("group", sort=False))) | {"all": fits}
    rows = []
    for group, part in groups.items():
        scores = {"Solved": _share(part["solved"])}
        if track == REAL:
            scores = {
                "Median ratio": f"{part['miss'].median():.2f}",
                f"Over {REAL_LIMIT}": _share(~part["solved"]),
            }
        rows.append({"Problems": group} | scores | _seconds(part))
    missed = [
        _missed(track, str(name), part)
        for name, part in fits.groupby("problem", sort=False)
        if not part["solved"].all()
    ]
    note = f"{_NOTES[track]}\n\nMissed: {'; '.join(missed) or 'nothing'}."
    return f"{markdown_table(TITLES[track], pd.DataFrame(rows))}\n{note}\n"


def _rivals_table(rivals: pd.DataFrame, ours: pd.DataFrame) -> str:
    rows = []
    for (track, multiple, method), part in rivals.groupby(["track", "multiple", "method"]):
        same = ours.merge(part[["track", "problem", "seed"]])
        rows.append(
            {
                "Track": TITLES[track],
                "Rival": method,
                "Budget": f"{multiple:g}x, {part['budget'].iloc[0]:.2f} s",
                **_seconds(part),
                "Solved": _share(part["solved"]),
                "Any on its front": part["on_front"].astype(bool).sum(),
                "Crashes and stalls": part["seconds"].isna().sum(),
                "pspunn on the same": _share(same["solved"]),
            }
        )
    return f"{markdown_table('Rivals', pd.DataFrame(rows))}\n{_RIVALS}\n"


def report(fits: pd.DataFrame) -> str:
    """Return the page."""
    fits = fits.fillna({"miss": np.inf})
    ours, rivals = fits[fits["method"] == OURS], fits[fits["method"] != OURS]
    parts = [
        "# The search for formulas\n",
        f"Written by `python -m benchmarks.search DATA` on: {describe_machine()}. The learner is "
        "ProductUnitRegressor with its defaults, and was developed with these problems in view. "
        "Times are of one fit. Every result is in [search.csv](search.csv).\n",
    ]
    tracks = dict(list(ours.groupby("track")))
    parts += [_track_table(track, tracks[track]) for track in TITLES if track in tracks]
    return "\n".join(parts + ([_rivals_table(rivals, ours)] if len(rivals) else []))
