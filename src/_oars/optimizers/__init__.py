"""Optimizers, with their schedules, regularizers and gradient clipping."""
