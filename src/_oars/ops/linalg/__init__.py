"""Products, factorisations, solvers and norms."""
