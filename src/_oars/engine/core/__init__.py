"""Values and the rules that every other package shares."""
