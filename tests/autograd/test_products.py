import pytest
from oars.incubate.autograd import jvp, vjp

import oars


def test_dependent_inputs_get_partial_derivatives():
    x = oars.to_tensor([2.0], stop_gradient=False)
    _, found = vjp(lambda a, b, unused: a * b, [x, x * 3, x], oars.to_tensor([10.0]))
    assert [each.item() for each in found] == [60, 20, 0]


def test_forward_products_nest_and_have_gradients():
    w, x = oars.to_tensor(2.0, stop_gradient=False), oars.to_tensor([1.0, 3.0])
    _, second = jvp(lambda x: jvp(lambda x: w * x**3, x)[1], x)
    assert second.tolist() == [12, 36]
    assert oars.grad(second, w)[0].item() == 24


def test_a_vector_of_the_wrong_shape():
    with pytest.raises(RuntimeError, match=r"jvp: v must have the shapes \[\[2\]\]"):
        jvp(oars.sin, oars.ones([2]), oars.ones([3]))
