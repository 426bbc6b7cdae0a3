from contextlib import nullcontext


def errstate(linalg):
    return nullcontext()  # NumPy's routines always raise
