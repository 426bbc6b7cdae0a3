"""Images: reading them, transforming them, and models for them."""
