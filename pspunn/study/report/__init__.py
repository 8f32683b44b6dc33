"""A study's report: report.md, tables/ and figures/. Nothing here fits a model.

Each section is a function from a `runs.StudyRuns` to a list of `document` parts.
"""

from pathlib import Path

from pspunn.report.document import Part, ReportTable
from pspunn.study.report.claims import claims_section
from pspunn.study.report.curves import curves_section
from pspunn.study.report.folder import save_report
from pspunn.study.report.overview import opening, setup_section
from pspunn.study.report.pairs import pairs_section
from pspunn.study.report.paper import PAPER_KINDS, paper_section
from pspunn.study.report.ranking import ranking_section
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.scores import headline, scores_section
from pspunn.study.report.searches import fitness_section
from pspunn.study.report.sensitivity import sensitivity_section
from pspunn.study.results import StudyResults

__all__ = ["ReportTable", "write_report"]


def write_report(results: StudyResults, folder: Path) -> list[ReportTable]:
    """Write report.md, tables/ and figures/ into `folder`.

    Tables and figures left by an earlier report are removed. Any other file is kept, under a new
    name if the report needs its own.

    Returns
    -------
    list of ReportTable
        Those worth printing, each with a `title` and a `frame` of display strings.
    """
    parts = compose(results)
    save_report(parts, folder)
    return [part for part in parts if isinstance(part, ReportTable) and part.printed]


def compose(results: StudyResults) -> list[Part]:
    """Return the report's parts in reading order, with no figure drawn yet."""
    study = StudyRuns(results)
    paper = "paper" in results.sections
    all_in_paper = paper and all(method.name in PAPER_KINDS for method in study.methods)
    return [
        *opening(study),
        *headline(study),
        *(claims_section(study) if "claims" in results.sections else []),
        *(fitness_section(study) if "fitness" in results.sections else []),
        *(paper_section(study) if paper else []),
        *scores_section(study, with_figure=not all_in_paper),
        *pairs_section(study),
        *ranking_section(study),
        *curves_section(study),
        *sensitivity_section(study),
        *setup_section(study),
    ]
