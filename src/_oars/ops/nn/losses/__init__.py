"""Losses, by the kind of target."""
