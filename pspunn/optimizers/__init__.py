"""Particle swarms and other optimisers. They know nothing of networks."""
