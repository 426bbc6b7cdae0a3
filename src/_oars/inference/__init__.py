"""Running exported models, as `paddle.inference` does."""
