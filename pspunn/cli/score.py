"""``pspunn score``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.messages import in_the_commands_words, print_sentences, print_table, say
from pspunn.cli.predict import read_new_rows
from pspunn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from pspunn.arrays import Floats
    from pspunn.model.fitted import Model
    from pspunn.report.scores import Scorecard

_LAST_DIGITS = 1e-14  # which a value loses on its way through a spreadsheet


def score(
    model: reading.ModelArgument,
    data: reading.DataArgument,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="The column of true values. By default, the one fitted."
        ),
    ] = None,
    replicates: reading.ReplicatesOption = None,
    encoding: reading.EncodingOption = None,
    separator: reading.SeparatorOption = None,
    decimal: reading.DecimalOption = None,
    header: reading.HeaderOption = None,
    sheet: reading.SheetOption = None,
    below_limit: reading.BelowLimitOption = None,
    skip_rows: reading.SkipRowsOption = None,
    missing: reading.MissingOption = None,
    date_order: reading.DateOrderOption = None,
) -> None:
    """Score a saved model on a table that holds the true values."""
    import numpy as np
    import pandas as pd

    from pspunn.data.table import ReadOptions
    from pspunn.modelfile import read_model
    from pspunn.report.scores import shown_scores
    from pspunn.text import counted, listed, row_list

    fitted = read_model(model).model
    labels = [str(label) for label in pd.Series(fitted.classes)] if fitted.labels else None
    options = ReadOptions(
        encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
    )
    name = reading.one_target(target or [fitted.target])
    truth: dict[str, Any] = {"target": name, "replicates": replicates or (), "classes": labels}
    table = read_new_rows(fitted, data, options, **truth)
    assert table.y is not None
    if not (known := table.y.notna().to_numpy()).any():
        raise InputError(f"The target, {table.y.name!r}, has no values.")
    if not known.all():
        say(f"Left out {row_list(dict.fromkeys(table.rows[~known]))}: no target.")
    with in_the_commands_words(table.row_label):
        predicted = fitted.predict_proba(table.X) if labels else fitted.predict(table.X)
    if labels is None and not (known := known & np.isfinite(predicted)).any():
        raise InputError("The formula has no value for any row that has a target.")
    X = table.X[known]
    card = _scorecard(fitted, predicted[known], table.y[known], labels)
    scores = card.scores

    by_column = _outside_training(fitted, X)
    outside = by_column.any(axis="columns").to_numpy(dtype=bool)
    sentence = "No row lies outside the training range."
    if outside.any():
        sentence = (
            f"{counted(outside.sum(), 'row')} of {len(X):,} lie{'s' * int(outside.sum() == 1)} "
            f"outside the training range, in {listed(by_column.columns[by_column.any()])}: "
            f"{row_list(table.rows[known][outside])}."
        )
    if outside.any() and not outside.all():
        parts = {"  inside the training range": ~outside, "  outside it": outside}
        own = {name: card.of_rows(rows).scores.iloc[0] for name, rows in parts.items()}
        scores = pd.concat([scores[:1], pd.DataFrame(own).T[scores.columns], scores[1:]])
    print_table(shown_scores(scores), f"Scores on {counted(len(X), 'row')} of {data.name}")
    print_sentences([sentence])


def _scorecard(
    model: "Model[Any]", predicted: "Floats", y: "pd.Series", labels: list[str] | None
) -> "Scorecard":
    import numpy as np
    import pandas as pd

    from pspunn.report.scores import Scorecard
    from pspunn.text import listed

    weights = np.ones(len(y))
    if labels is None:
        found = {"Saved model": predicted, "Always these rows' mean": weights * y.mean()}
        return Scorecard(y.to_numpy(), found, weights, loss=model.loss)
    new = sorted(set(y) - set(labels))
    if not set(y) & set(labels):
        raise InputError(
            f"The target, {y.name!r}, holds {listed(new)}, but the model predicts {listed(labels)}."
        )
    if new:
        say(f"Warning: The model has no class {listed(new)}, so those rows count as errors.")
    # One class stands for all that are new, of which there may be as many as rows.
    actual = pd.Index(labels).get_indexer(y) % (len(labels) + 1)
    classes = (*labels, *new[:1])
    shares = np.bincount(actual, minlength=len(classes)) / len(y)
    found = {
        "Saved model": np.pad(predicted, ((0, 0), (0, len(new[:1])))),
        "Always these rows' most frequent class": np.tile(shares, (len(y), 1)),
    }
    return Scorecard(actual, found, weights, classes)


def _outside_training(model: "Model[Any]", X: "pd.DataFrame") -> "pd.DataFrame":
    """Tell for each row and each used column whether its value is beyond those of training."""
    import pandas as pd

    from pspunn.model.encoding import NumberColumn

    found = {}
    for column in (model.encoding.columns[i] for i in model.used_columns):
        values = X[column.name]
        if isinstance(column, NumberColumn):
            if column.time:
                values = pd.Series(column.time.numbers(column.name, values), X.index)
            slack = _LAST_DIGITS * values.abs()
            found[column.name] = (values + slack < column.low) | (values - slack > column.high)
        else:
            found[column.name] = values.notna() & ~values.isin(column.levels)
    return pd.DataFrame(found, index=X.index)
