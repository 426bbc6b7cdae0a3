"""The same elements in another arrangement: reshaped, transposed, joined, split or repeated."""
