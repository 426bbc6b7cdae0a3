"""Models and weights that others publish."""
