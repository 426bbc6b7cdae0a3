"""Ops that fold or scan an axis."""
