"""The search for formulas on four tracks: ``python -m benchmarks.search DATA``."""
