"""What a report says of Wang, Qin, Heng and Liu (2008): their claims, tables and figures."""

from pspunn.replication.claims import claimed_pairs
from pspunn.replication.paper import paper_section
from pspunn.replication.verdicts import claims_sections
from pspunn.report.document import Part
from pspunn.study.report.runs import StudyRuns

__all__ = ["claimed_pairs", "sections"]


def sections(study: StudyRuns) -> tuple[list[Part], list[Part]]:
    """Return the verdicts that open the report, and the sections that follow its summary."""
    verdicts, evidence = claims_sections(study) if study.has_claims else ([], [])
    paper = paper_section(study) if "paper" in study.results.sections else []
    return verdicts, [*evidence, *paper]
