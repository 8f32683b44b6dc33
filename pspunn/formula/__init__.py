"""One tree for every formula: its operators, its values and derivatives, and its fit."""
