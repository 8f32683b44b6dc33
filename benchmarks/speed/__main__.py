"""Measure PSPUNN's speed, on Linux. A run of every part writes results/benchmarks/speed.md."""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.machine import describe_machine
from benchmarks.speed import fits, processes
from benchmarks.speed.findings import Findings
from pspunn.files import write_text

_REPORT = Path(__file__).resolve().parents[2] / "results" / "benchmarks" / "speed.md"
_PARTS = {
    "pspunn": fits.pspunn,
    "fhmax": fits.fhmax,
    "evaluate": fits.evaluate,
    "arithmetic": fits.arithmetic,
    "startup": processes.startup,
    "commands": processes.quick_commands,
    "scaling": processes.scaling,
    "reproduce": processes.reproduce,
}


def _table(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _report(sections: list[Findings]) -> str:
    parts = ["# Speed", f"Written by `python -m benchmarks.speed` on {describe_machine()}."]
    for section in sections:
        parts += [f"## {section.title}", section.method, _table(section.rows)]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    """Run the parts that the command line asks for, and print the report."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, help="run these parts; keep nothing")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check that it works, with tiny runs and without `reproduce`; keep nothing",
    )
    options = parser.parse_args()
    names = options.only or [name for name in _PARTS if not (options.quick and name == "reproduce")]
    sections = []
    for name in names:
        print(f"Measuring {name} ...", file=sys.stderr)
        with threadpool_limits(1):
            sections.append(_PARTS[name](options.quick))
    report = _report(sections)
    print(report)
    if options.quick:
        print("These runs are too short for their figures to mean anything.", file=sys.stderr)
    elif not options.only:
        _REPORT.parent.mkdir(parents=True, exist_ok=True)
        write_text(_REPORT, report)


if __name__ == "__main__":
    main()
