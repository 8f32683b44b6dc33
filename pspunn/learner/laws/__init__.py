"""The search for a law: a short formula with no penalty, whose factors may nest."""
