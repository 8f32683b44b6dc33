"""The search over formulas as trees."""
