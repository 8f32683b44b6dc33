"""The tables, figures and pages of a report, for a fit and for a study. Nothing here fits."""
