"""Paddle's fleet: data parallelism over MPI, and the other kinds with a group of one rank."""
