"""Compiling whole functions and layers."""
