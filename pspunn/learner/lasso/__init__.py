"""The lasso path: regularised networks of product units, fitted as matrices."""
