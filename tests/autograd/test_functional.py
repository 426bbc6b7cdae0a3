import numpy as np
import pytest
from oars.incubate import autograd

import oars
from oars import static

A = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_the_elements_of_several_inputs_lie_end_to_end():
    jacobian = autograd.Jacobian(oars.matmul, [oars.to_tensor(A), oars.ones([3])])
    assert jacobian.shape == (2, 9)
    np.testing.assert_array_equal(jacobian[:], np.hstack([np.eye(2).repeat(3, 1), A]))


def test_each_sample_has_a_hessian():
    hessian = autograd.Hessian(lambda x: (x**3).sum(1), oars.to_tensor(A), is_batched=True)
    np.testing.assert_allclose(hessian[1], np.diag(6 * A[1]))
    with pytest.raises(RuntimeError, match="Hessian: func must give one number"):
        autograd.Hessian(lambda x: x, oars.ones([2]))


def test_a_program_differentiates_in_both_directions():
    oars.enable_static()
    try:
        with static.program_guard(static.Program()):
            x = static.data("x", [3])
            x.stop_gradient = False
            y = (x * x).cumsum()
            wanted = [autograd.forward_grad(y, x), autograd.grad(y, x)]
            found = static.Executor().run(feed={"x": A[1]}, fetch_list=wanted)
    finally:
        oars.disable_static()
    np.testing.assert_array_equal(found, [[6, 14, 24], [18, 16, 10]])
