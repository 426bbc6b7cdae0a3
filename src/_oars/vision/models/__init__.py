"""Image classifiers, whose sublayers have the names and the order of Paddle's."""
