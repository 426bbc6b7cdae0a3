"""Choosing a device, and asking about it."""
