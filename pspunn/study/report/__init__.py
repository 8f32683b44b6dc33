"""A study's report, as a list of `document` parts. Nothing here fits a model."""

from collections.abc import Sequence

from pspunn.report.document import Contents, Heading, Part
from pspunn.study.report.comparisons import Comparisons, pairs_section
from pspunn.study.report.curves import curves_section
from pspunn.study.report.diagnostics import diagnostics_section, empty_fits, functions_section
from pspunn.study.report.overview import failures_section, opening, setup_section
from pspunn.study.report.ranking import rankings
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.scores import headlines, scores_section
from pspunn.study.report.searches import searches_section
from pspunn.study.report.sensitivity import sensitivity_section
from pspunn.study.report.tradeoff import tradeoff_pictures


def arrange(
    study: StudyRuns, comparisons: Comparisons, verdicts: Sequence[Part], further: Sequence[Part]
) -> list[Part]:
    """Return the parts in reading order: `verdicts` come first, and `further` after the summary."""
    summary = [*rankings(study), *headlines(study, comparisons)]
    if not study.is_paper_only:
        summary += tradeoff_pictures(study)
    body = [
        *failures_section(study),
        *([Heading("Summary"), *summary] if summary else []),
        *functions_section(study),
        *(searches_section(study) if "fitness" in study.results.sections else []),
        *diagnostics_section(study),
        *further,
        *scores_section(study),
        *pairs_section(study, comparisons),
        *([] if study.is_paper_only else curves_section(study)),
        *sensitivity_section(study, comparisons),
        *setup_section(study),
    ]
    return [
        Heading(study.results.title, 1),
        *verdicts,
        f"{opening(study)} {empty_fits(study)}".strip(),
        study.results.note,
        Contents([part for part in body if isinstance(part, Heading) and part.level == 2]),
        *body,
    ]
