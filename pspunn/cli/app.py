"""The ``pspunn`` command, and the one place where errors become messages."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pspunn import __version__
from pspunn.cli.export import export
from pspunn.cli.fit import fit
from pspunn.cli.messages import say
from pspunn.cli.predict import predict
from pspunn.cli.score import score
from pspunn.cli.study import compare, report, reproduce, run
from pspunn.errors import InputError
from pspunn.extras import MissingExtraError

# typer exports this class only as the parent of BadParameter.
_UsageError: Any = typer.BadParameter.__base__


class _GroupedHelp(TyperCommand):
    """Lists options under their headings, which typer does only in its boxed style."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                panel = getattr(parameter, "rich_help_panel", None) or usual
                panels.setdefault(panel, []).append(record)
        for panel, records in panels.items():
            if records:
                with formatter.section(panel):
                    formatter.write_dl(records)


app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit, predict, score, export, compare, run, reproduce, report):
    app.command(cls=_GroupedHelp)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pspunn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn a table into a short formula, or compare learning methods."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")


def _dispatch(arguments: list[str]) -> int:
    try:
        # The context's object is the command as typed, which a report quotes.
        status = app(
            arguments or ["--help"], prog_name="pspunn", standalone_mode=False, obj=arguments
        )
        return int(status or 0)
    except SystemExit as stop:
        # typer turns a broken pipe into a silent exit.
        raise (stop.__context__ or stop) from None
    finally:
        sys.stdout.flush()  # a full disk must fail here, where it can be reported


def run_command(arguments: list[str]) -> int:
    """Run the command line, and return its exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return _dispatch(arguments)
        except _UsageError as error:
            command = error.ctx.command_path if error.ctx else "pspunn"
            say(f"Error: {error.format_message()} (See {command} --help.)")
            return 2
        except (InputError, MissingExtraError) as error:
            say(f"Error: {error}")
        except BrokenPipeError:
            say("The output's reader closed it early. Any files were written in full.")
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            say(f"Error: {error.strerror or error}{place}")
        except MemoryError:
            say("Error: out of memory. Use fewer rows or columns, or a smaller model.")
    return 1


def main() -> None:
    """Run the command line as a program."""
    # A stream that the shell has closed is None, and print takes None to mean stdout.
    sys.stdout, sys.stderr = (s or open(os.devnull, "w") for s in (sys.stdout, sys.stderr))  # noqa: SIM115
    stdout: Any = sys.stdout
    stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    status = run_command(sys.argv[1:])
    for stream in (stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would otherwise meet the same failed write again, and exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
