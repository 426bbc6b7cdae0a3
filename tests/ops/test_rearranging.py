"""Splitting, slicing, repeating and diagonals: what the table of ops cannot say."""

import math

import pytest

import oars
from oars import to_tensor


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.split(2, 1), ValueError, "cannot make up an axis of size 3"),
        (lambda x: x.split([-1, -1]), ValueError, "cannot make up"),
        (lambda x: x.chunk(0), ValueError, "must be positive"),
        (lambda x: x.unstack(0, 3), ValueError, "num is 3"),
        (lambda x: x.narrow(1, 2, 2), AssertionError, "no 2 elements from 2 on"),
        (lambda x: oars.crop(x, [2, 3], [0, 1]), ValueError, "has no box"),
        (lambda x: x.slice([0], [0, 1], [1]), ValueError, "as many starts"),
        (lambda x: x.tile([-1]), ValueError, "must not be negative"),
        (lambda x: x.repeat_interleave(to_tensor([1, -1]), 0), ValueError, "must not be negative"),
        (lambda x: x.repeat_interleave(2, output_size=5), ValueError, "the repeats make 12"),
        (lambda x: x.roll(1, [0, 1]), ValueError, "one shift for each axis"),
        (lambda x: x.diagonal(0, 1, -1), ValueError, "two different axes"),
        (lambda x: x[0].diagonal(), IndexError, "2 or more dimensions"),
        (lambda x: x[0].fill_diagonal_(1), ValueError, "must be a matrix"),
        (lambda x: x.unfold(1, 4, 1), ValueError, "size must be 0 to 3"),
        (lambda x: to_tensor([[10]]).shard_index(10, 2, 0), ValueError, "from 0 to 9, got 10"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(oars.ones([2, 3]))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.split(1)[0],
        lambda x: x.unstack()[0],
        lambda x: x.flip([]),
        lambda x: x.roll(0),
        lambda x: x.tile([1]),
        lambda x: x.diag(),
        lambda x: x.expand_as(x),
        lambda x: oars.crop(x),
        lambda x: oars.meshgrid(x[0])[0],
    ],
)
def test_a_copy_is_made_even_where_nothing_moves(path, call):
    x = oars.ones([2, 2])
    call(x).zero_()
    assert x.sum().item() == 4


def test_elements_that_are_left_out_cannot_spoil_the_result(path):
    x = to_tensor([[1, math.nan], [math.inf, 2]])
    assert x.trace().item() == 3
    assert x.tril().triu().tolist() == [[1, 0], [0, 2]]
    assert x[1].diag().tolist() == [[math.inf, 0], [0, 2]]


def test_fill_diagonal_fills_the_whole_of_a_lower_diagonal():
    assert oars.zeros([3, 2]).fill_diagonal_(1, -1).tolist() == [[0, 0], [1, 0], [0, 1]]


def test_broadcast_shapes_keeps_an_unknown_size_only_against_ones():
    assert oars.broadcast_shapes([-1, -1, 2], [1, 3, 1]) == [-1, 3, 2]
    assert oars.broadcast_shapes() == []


def test_a_short_perm_leaves_the_trailing_axes():
    assert oars.ones([1, 2, 3, 4]).transpose([1, 0]).shape == [2, 1, 3, 4]
    with pytest.raises(ValueError, match="perm"):
        oars.ones([1, 2, 3]).transpose([2, 0])
