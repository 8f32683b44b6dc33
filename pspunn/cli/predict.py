"""``pspunn predict``."""

import sys
from typing import TYPE_CHECKING, Any, BinaryIO

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output
from pspunn.cli.messages import say
from pspunn.files import replacing
from pspunn.text import spreadsheet_cell

if TYPE_CHECKING:
    import pandas as pd

    from pspunn.model.fitted import Model

_CELLS_PER_WRITE = 100_000


def predict(
    model: reading.ModelArgument,
    data: reading.DataArgument,
    out: reading.OutFileOption = None,
    encoding: reading.EncodingOption = None,
    separator: reading.SeparatorOption = None,
    decimal: reading.DecimalOption = None,
    header: reading.HeaderOption = None,
    sheet: reading.SheetOption = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    if out is not None:
        check_output(out, model, data)

    from pspunn.data.matching import load_prediction_table
    from pspunn.data.reading import ReadOptions
    from pspunn.modelfile import read_model

    fitted = read_model(model).model
    options = ReadOptions(encoding, separator, decimal, header, sheet)
    table = load_prediction_table(data, fitted.encoding, fitted.named_columns, options)
    for note in table.notes:
        say(note)
    predictions = _predictions(fitted, table.X)
    if out is None:
        _write_csv(predictions, sys.stdout.buffer)
    else:
        with replacing(out) as stream:
            _write_csv(predictions, stream)


def _predictions(model: "Model[Any]", X: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    if model.classes is None:
        return pd.DataFrame({"prediction": model.predict(X)})
    probabilities = model.predict_proba(X)
    labels = [str(label) for label in pd.Series(model.classes)]
    frame = pd.DataFrame(probabilities, columns=labels, copy=False).add_prefix("probability_")
    cells = pd.Index(map(spreadsheet_cell, labels), dtype=object)
    frame.insert(0, "prediction", cells[probabilities.argmax(axis=1)])
    return frame


def _write_csv(frame: "pd.DataFrame", stream: BinaryIO) -> None:
    """Write UTF-8, whatever the terminal's encoding."""
    step = _CELLS_PER_WRITE // frame.shape[1]
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step]
        stream.write(part.to_csv(index=False, header=not start, lineterminator="\n").encode())
