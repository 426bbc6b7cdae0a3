"""Data parallelism in which each parameter has an owner: the one rank that keeps its optimizer's
state and, at the higher levels, its gradient and its elements. Since no parameter is cut, every
optimizer's rule applies as it is, and a saved state has the usual keys and shapes."""
