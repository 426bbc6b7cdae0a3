"""Sorting, and finding elements."""
