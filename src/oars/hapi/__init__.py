"""The high-level API: a ready-made training loop, and reports on a network."""

from oars.hapi.dynamic_flops import flops
from oars.hapi.model import Model
from oars.hapi.model_summary import summary

__all__ = ["Model", "flops", "summary"]
