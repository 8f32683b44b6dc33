"""Cross-validation: folds, baselines, and the processes that fit side by side."""
