"""Image classifiers, with Paddle's state-dict keys. None comes with trained weights."""
