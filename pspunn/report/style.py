"""The look of every figure, without touching matplotlib's global state."""

from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from pspunn.files import replacing

DOTS_PER_INCH = 200
# Okabe and Ito's colour-blind-safe palette.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.0), **sharing: Any
) -> tuple[Figure, Any]:
    """Return a figure of `size` inches and its axes, as an array of shape (rows, columns)."""
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
    return figure, grid


def figure_bytes(figure: Figure, format: str) -> bytes:
    """Return `figure` as the content of a file, such as a "png" or a "pdf"."""
    content = BytesIO()
    # Without a date, the same figure gives the same file.
    metadata = {"CreationDate": None} if format == "pdf" else None
    # TrueType, because some publishers refuse the default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(content, format=format, dpi=DOTS_PER_INCH, metadata=metadata)
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format of the path's suffix."""
    with replacing(path) as stream:
        stream.write(figure_bytes(figure, path.suffix[1:]))
