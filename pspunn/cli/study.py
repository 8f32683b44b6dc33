"""The commands that compare methods: ``run``, ``reproduce``, ``compare`` and ``report``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.messages import print_table, progress_bar, say
from pspunn.errors import InputError

if TYPE_CHECKING:
    from pspunn.study.plan import Study

_SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
]
_OutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder for the results. The default is results/NAME."),
]


def run(
    spec: Annotated[Path, typer.Argument(metavar="SPEC.toml", help="The experiment file.")],
    out: _OutOption = None,
    jobs: reading.JobsOption = None,
    scheduler: _SchedulerOption = None,
    check: Annotated[
        bool, typer.Option("--check", help="Check the file and list its fits, but run none.")
    ] = False,
    uci_copies: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Read each UCI set from the file of its name in here."),
    ] = None,
) -> None:
    """Run the experiment in a TOML file. The same command resumes it."""
    from pspunn.study.plan import load_study, outline
    from pspunn.study.spec import SpecError

    try:
        study = load_study(spec, uci_copies)
    except SpecError as error:
        for mistake in error.mistakes:
            say(f"Error: {mistake}")
        raise typer.Exit(1) from error
    if check:
        _introduce(study)
        print_table(outline(study), study.title)
    else:
        _carry_out(study, out or Path("results", spec.stem), jobs, scheduler)


def reproduce(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path(
        "results/paper"
    ),
    jobs: reading.JobsOption = None,
) -> None:
    """Regenerate the tables and figures of the PSPUNN paper."""
    from pspunn.study.presets import paper_study

    _carry_out(paper_study(), out, jobs)


def compare(
    data: reading.DataArgument,
    target: reading.TargetOption,
    out: _OutOption = None,
    task: reading.TaskOption = None,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Folds in a repeat.")] = 3,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="Cross-validations.")] = 1,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes the folds and fits.")] = 0,
    jobs: reading.JobsOption = None,
    columns: reading.ColumnsOption = None,
    drop: reading.DropOption = None,
    text: reading.TextOption = None,
    number: reading.NumberOption = None,
    encoding: reading.EncodingOption = None,
    separator: reading.SeparatorOption = None,
    decimal: reading.DecimalOption = None,
    header: reading.HeaderOption = None,
    sheet: reading.SheetOption = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Rows with one value here stay in one fold."),
    ] = None,
) -> None:
    """Compare the paper's methods, our learner and a linear model on your table."""
    from pspunn.study.presets import comparison_study

    entry = {
        "path": str(data),
        "target": reading.one_target(target),
        "task": task and task.strip().lower(),
        "columns": columns or None,
        "drop": drop or [],
        "text": text or [],
        "number": number or [],
        "encoding": encoding,
        "separator": separator,
        "decimal": decimal,
        "header": header,
        "sheet": sheet,
        "group": group,
    }
    study = comparison_study(entry, folds=folds, repeats=repeats, seed=seed)
    _carry_out(study, out or Path("results", data.stem), jobs)


def report(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a study.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report here instead.")
    ] = None,
) -> None:
    """Draw a finished study's report again, without fitting."""
    from pspunn.runner import redraw

    tables = redraw(results, out or results)
    say(f"Wrote {(out or results) / 'report.md'}, with report.html, tables/ and figures/.")
    for table in tables:
        print_table(table.frame, table.title)


def _introduce(study: "Study") -> None:
    from pspunn.runner import notes

    for note in notes(study):
        say(note)


def _carry_out(study: "Study", out: Path, jobs: int | None, scheduler: str | None = None) -> None:
    from pspunn.runner import carry_out, choose_workers

    if jobs is not None and scheduler is not None:
        raise InputError("--jobs does not apply with --scheduler: the cluster's workers decide.")
    _introduce(study)
    completed = carry_out(study, out, choose_workers(jobs, scheduler, say), say, progress_bar)
    for failure in completed.failures:
        say(failure)
    say(f"Wrote {out / 'report.md'}, with report.html, runs.csv, tables/ and figures/ beside it.")
    for table in completed.tables:
        print_table(table.frame, table.title)
    if completed.failures:
        raise InputError("Some fits failed. The same command tries them again.")
