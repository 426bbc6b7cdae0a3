"""Weights with their places in a whole, and the statements that convert them between layouts."""
