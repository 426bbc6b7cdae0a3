"""Messages between a job's ranks, over MPI. With one process, none of it needs MPI."""
