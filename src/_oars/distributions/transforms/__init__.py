"""Functions of random variables, with their inverses and the determinants of their Jacobians."""
