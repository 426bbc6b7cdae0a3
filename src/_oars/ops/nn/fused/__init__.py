"""What Paddle runs as one hand-written kernel. Here each is a formula, which the compiler fuses."""
