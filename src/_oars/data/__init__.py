"""Datasets, the order in which they are read, and the loader that makes batches of them."""
