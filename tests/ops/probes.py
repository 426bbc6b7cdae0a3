"""Shorthands for tests of single hard values."""

import math

import oars

INF, NAN = math.inf, math.nan


def gradient(function, values):
    """Of the sum of the result, as a list."""
    x = oars.to_tensor(values, stop_gradient=False)
    function(x).sum().backward()
    return x.grad.tolist()
