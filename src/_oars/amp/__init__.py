"""Mixed precision. Paddle applies it only on accelerators: on the CPU nothing is cast or scaled."""
