"""How often the intervals hold."""
