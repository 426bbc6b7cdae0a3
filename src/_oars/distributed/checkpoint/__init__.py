"""Checkpoints of sharded weights, and the statements that convert them between layouts."""
