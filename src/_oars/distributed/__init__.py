"""Training in several processes: starting them, and keeping their models equal."""
