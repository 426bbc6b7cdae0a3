"""Between Paddle's exported models and oars: its operators as our ops, and our ops as its."""
