"""The machinery under Paddle's API. docs/architecture.md is the tour."""
