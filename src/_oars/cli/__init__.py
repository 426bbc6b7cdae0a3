"""The `oars` command."""
