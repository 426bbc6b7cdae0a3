"""Helpers for training loops."""

from oars.distributed.fleet.utils.recomputing import recompute
