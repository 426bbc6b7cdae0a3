"""Layers, a module for each family."""
