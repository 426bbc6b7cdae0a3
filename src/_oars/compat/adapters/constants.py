"""Plain values that Paddle's modules hold."""

newaxis = None
