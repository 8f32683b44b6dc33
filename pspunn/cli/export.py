"""``pspunn export``."""

import sys
from typing import Annotated

import typer

from pspunn.cli.fit_files import check_output
from pspunn.cli.fit_options import ModelArgument, OutFileOption
from pspunn.errors import InputError
from pspunn.export.formats import FORMAT_OF_SUFFIX, FORMATS, exporter
from pspunn.files import write_text


def export(
    model: ModelArgument,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(FORMATS), help="The default is text, or what --out's name suggests."
        ),
    ] = None,
    out: OutFileOption = None,
) -> None:
    """Write a saved model as a formula, or as source code that needs no library."""
    format = format or FORMAT_OF_SUFFIX.get(out.suffix.lower() if out else "", "text")
    write = exporter(format)
    if out is not None:
        check_output(out, model)

    from pspunn.modelfile import read_model

    saved = read_model(model)
    if not saved.model.has_formula:
        raise InputError(
            f"{model} holds a {saved.estimator}, which has no product units and so no "
            "formula. Use it with pspunn predict, or fit again without --method."
        )
    text = write(saved.model) + "\n"
    if out is None:
        # Compilers expect UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(text.encode())
    else:
        write_text(out, text)
