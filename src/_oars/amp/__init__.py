"""Mixed precision, as in the GPU build of Paddle, on every device."""
