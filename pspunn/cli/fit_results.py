"""What ``pspunn fit`` prints and draws."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from pspunn.cli.fit_files import check_output
from pspunn.cli.messages import print_table, say
from pspunn.estimators.base import model_of
from pspunn.estimators.formula import FormulaMixin
from pspunn.study.assessment import Assessment
from pspunn.text import counted


def print_results(model: Any, label: str, assessment: Assessment | None) -> None:
    """Print the formula, the scores and the front, as far as the model has them."""
    if isinstance(model, FormulaMixin):
        print(model.formula())
    else:
        print(f"{label} with {counted(model.n_hidden_, 'hidden unit')}. It has no formula.")
    if assessment is not None:
        title = f"Scores on unseen rows ({assessment.n_folds}-fold cross-validation)"
        print_table(_score_table(assessment, label), title)
    if hasattr(model, "front_"):
        print_table(_front_table(model), "Size against error (choose with --point)")


def _score_table(assessment: Assessment, label: str) -> pd.DataFrame:
    trivial = "the most frequent class" if assessment.task == "classification" else "the mean"
    rows = []
    for name, predicted in (
        (label, assessment.predicted),
        (f"Always {trivial}", assessment.baseline),
    ):
        scores = {
            measure: f"{value:.4g}" if measure in ("RMSE", "MAE") else f"{value:.4f}"
            for measure, value in assessment.scores(predicted).items()
        }
        rows.append({"model": name, **scores})
    return pd.DataFrame(rows)


def _front_table(model: Any) -> pd.DataFrame:
    front = model.front_
    return pd.DataFrame(
        {
            "point": front.index,
            "units": front["n_hidden"],
            "exponents": front["n_exponents"],
            f"estimated {model_of(model).error_name}": front["error"].map("{:.4g}".format),
            "": front["selected"].map({True: "saved", False: ""}),
        }
    )


def write_plots(
    model: Any, assessment: Assessment | None, target: str, folder: Path, keep: tuple[Path, ...]
) -> None:
    """Write the plots that apply into `folder`, but never over the files in `keep`."""
    from pspunn.report import diagnostics  # matplotlib is slow to import
    from pspunn.report.style import save_figure

    figures = {}
    if hasattr(model, "front_"):
        figures["front.png"] = model.plot_front().figure
    if assessment is not None and assessment.task == "classification":
        figures["confusion.png"] = diagnostics.confusion_figure(
            assessment.actual, assessment.predicted
        )
    elif assessment is not None:
        figures["residuals.png"] = diagnostics.residuals_figure(
            assessment.actual, assessment.predicted, target
        )
    if isinstance(model, FormulaMixin) and model.exponents_.any():
        figures["exponents.png"] = diagnostics.exponents_figure(
            model.exponents_, list(model.input_names_)
        )
    if not figures:
        say("There is nothing to plot: this method's only plot needs cross-validation.")
        return
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(record=True) as caught:
        for name, figure in figures.items():
            check_output(folder / name, *keep)
            save_figure(figure, folder / name)
    say(f"Wrote {', '.join(figures)} in {folder}.")
    # matplotlib warns once for each character that its font lacks.
    lacking = "The plots' font lacks some characters of the names."
    for message in {lacking if "Glyph" in str(w.message) else str(w.message) for w in caught}:
        warnings.warn(message, stacklevel=2)
