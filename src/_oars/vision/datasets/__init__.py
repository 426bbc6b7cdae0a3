"""Image datasets, with the attributes and the samples that Paddle's have."""
