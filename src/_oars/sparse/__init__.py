"""Sparse tensors: ordinary tensors of coordinates and values, and functions made of ops on those.

So the tape, compiled functions and Programs see only dense tensors. Importing this package attaches
the members that a sparse tensor takes from the functions.
"""

from _oars.sparse import members
