"""Factorisations and solvers, from LAPACK."""
