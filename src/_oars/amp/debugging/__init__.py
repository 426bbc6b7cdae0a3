"""Finding where mixed precision goes wrong."""
