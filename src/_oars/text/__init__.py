"""Datasets of text and tables, with the attributes and the samples that Paddle's have."""
