"""Preparing and augmenting images, as functions and as objects that can be chained."""
