"""``pspunn export``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from pspunn.cli.fit_files import check_output
from pspunn.cli.fit_options import ModelArgument, OutFileOption
from pspunn.cli.messages import say
from pspunn.cli.outputs import BINARY_FORMATS
from pspunn.errors import InputError
from pspunn.export.formats import FORMAT_OF_SUFFIX, FORMATS, exporter
from pspunn.files import replacing


def export(
    model: ModelArgument,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(FORMATS), help="The default is text, or what --out's name suggests."
        ),
    ] = None,
    out: OutFileOption = None,
    probability: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="In sql or excel, give this class's probability, not the label."
        ),
    ] = None,
    names: Annotated[
        bool, typer.Option("--names", help="In text or latex, show the constants by their names.")
    ] = False,
) -> None:
    """Write a saved model as a formula, source code, SQL, or with --out FILE.xlsx a workbook."""
    ending = out.suffix.lower() if out else ""
    write = exporter(format or FORMAT_OF_SUFFIX.get(ending, "text"), probability, names)
    if out is not None:
        check_output(out, model)
        _check_ending(out, format)

    from pspunn.modelfile import read_model

    saved = read_model(model)
    if not saved.model.has_formula:
        raise InputError(
            f"{model} holds a {saved.estimator}, which has no product units and so no "
            "formula. Use it with pspunn predict, or fit again without --method."
        )
    if ending == ".xlsx":
        from pspunn.export.workbook import to_workbook

        content = to_workbook(saved.model, *map(saved.parameters.get, ("units", "target_unit")))
    else:
        # Compilers expect UTF-8, whatever the terminal's encoding.
        content = f"{write(saved.model)}\n".encode()
        if (format or "").casefold() == "excel":
            from pspunn.export.excel import layout

            say(layout(saved.model))
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        stream.write(content)


def _check_ending(out: Path, format: str | None) -> None:
    """Refuse a name that promises a binary file, and warn of one that promises other text."""
    ending = out.suffix.lower()
    if ending == ".xlsx" and format and format.casefold() != "excel":
        raise InputError(
            f"Cannot write {out} as {format}: a name that ends in .xlsx is a workbook."
        )
    if ending[1:] in f"{BINARY_FORMATS} gz parquet pq".split():
        raise InputError(
            f"Cannot write {out}: pspunn exports no {ending} files. "
            f"End the name with {', '.join(FORMAT_OF_SUFFIX)} or .txt."
        )
    if not format and ending not in (*FORMAT_OF_SUFFIX, "", ".txt", ".md"):
        say(f"Warning: pspunn exports no {ending} files, so {out} gets the formula as plain text.")
