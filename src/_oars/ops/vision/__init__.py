"""Operators of detection models: boxes, regions of interest and deformable convolution."""
