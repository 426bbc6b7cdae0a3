"""PyTorch's ways to write a call give what Paddle's own do, in every mode."""

import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn

SAME = [
    ("x.gather(1, grid)", "x.take_along_axis(grid, 1, False)"),
    ("oars.gather(x, 1, index=grid)", "x.take_along_axis(grid, 1, False)"),
    ("oars.gather(input=x, dim=1, index=grid)", "x.take_along_axis(grid, 1, False)"),
    ("x.index_select(1, index=rows)", "x.index_select(rows, 1)"),
    ("x.index_add(0, rows, x, alpha=2)", "x.index_add(rows, 0, x, 2)"),
    ("(x + 0).index_add_(0, rows, source=x)", "x.index_add(rows, 0, x)"),
    ("x.scatter(1, grid, x, 'add')", "x.put_along_axis(grid, x, 1, 'add', broadcast=False)"),
    ("x.scatter(1, index=grid, value=7.0)", "x.put_along_axis(grid, 7.0, 1, broadcast=False)"),
    ("x.sum(1, True, 'float64')", "x.sum(1, 'float64', True)"),
    ("x.transpose(0, dim1=-1)", "x.T"),
    ("oars.swapaxes(input=x, axis0=1, axis1=0)", "x.T"),
    ("oars.diag(input=x, diagonal=1)", "oars.diag(x, 1)"),
    ("x.median(dim=0)[0]", "x.median(0, mode='min')[0]"),
    ("x.median(dim=0, mode='avg')", "x.median(0)"),
    ("F.group_norm(x, 1, x[0], x[1], 0.5)", "F.group_norm(x, 1, 0.5, x[0], x[1])"),
    ("F.group_norm(x, 1, None, bias=x[1], eps=0.5)", "F.group_norm(x, 1, 0.5, bias=x[1])"),
    ("F.lp_pool1d(x[None], 2, 2, 2, True)", "F.lp_pool1d(x[None], 2, 2, 2, ceil_mode=True)"),
    ("nn.LPPool1D(2, 2, 2, True)(x[None])", "F.lp_pool1d(x[None], 2, 2, 2, ceil_mode=True)"),
    ("nn.CrossEntropyLoss()(x, target=rows)", "F.cross_entropy(x, rows)"),
]


@pytest.mark.parametrize(("pytorch", "paddle"), SAME)
def test_both_ways_agree(pytorch, paddle):
    x = oars.to_tensor([[3.0, 1.0, 2.0], [0.0, 5.0, 4.0]])
    given = (x, oars.to_tensor([1, 0]), oars.to_tensor([[2, 0, 1], [1, 2, 0]]))
    scope = {"oars": oars, "nn": nn, "F": F}
    function, expected = (
        eval(f"lambda x, rows, grid: {text}", scope) for text in (pytorch, paddle)
    )
    for form in (function, oars.jit.to_static(function)):
        np.testing.assert_allclose(
            form(*given).numpy(), expected(*given).numpy(), 1e-6, strict=True
        )


def test_layers_take_pytorchs_keywords():
    layers = nn.ModuleList(modules=[nn.Linear(1, 1)]).append(module=nn.Linear(1, 1))
    layers.register_buffer("count", oars.zeros([]), persistent=False)
    assert (len(layers.parameters()), layers.parameters(recurse=False)) == (4, [])
    state = layers.state_dict(None, "model.")
    assert list(state) == ["model.0.weight", "model.0.bias", "model.1.weight", "model.1.bias"]
    assert all(value.stop_gradient for value in state.values())


def test_a_parameter_is_given_once():
    x = oars.ones([2, 2])
    with pytest.raises(ValueError, match="sum: got both axis and its alias dim"):
        x.sum(axis=0, dim=1)
    with pytest.raises(TypeError, match="transpose: got dim1 by position and by keyword"):
        x.transpose(0, 1, dim1=0)
