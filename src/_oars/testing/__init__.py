"""Checks for your own ops. Under the alias this package is also importable as `op_test`."""
