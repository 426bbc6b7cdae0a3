"""Starts a job's ranks on this machine."""
