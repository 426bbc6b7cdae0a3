"""Private names of Paddle that real libraries use, built on the public ops."""
