import numpy as np
import pytest

import oars
from oars import static


@pytest.fixture(autouse=True)
def checking():
    oars.set_flags({"FLAGS_check_nan_inf": True})
    yield
    oars.set_flags({"FLAGS_check_nan_inf": False, "FLAGS_check_nan_inf_level": 0})
    oars.disable_static()


@pytest.mark.parametrize("wrap", [lambda function: function, oars.jit.to_static])
def test_the_first_op_that_gives_an_infinity_raises(wrap):
    with pytest.raises(RuntimeError, match=r"^log: .* 0 NaN and 2 infinite"):
        wrap(lambda x: x.log().exp())(oars.zeros([2]))


def test_gradients_and_programs_are_checked():
    root = oars.zeros([1], requires_grad=True).sqrt()
    with pytest.raises(RuntimeError, match="the gradient of sqrt"):
        root.backward()
    oars.enable_static()
    with static.program_guard(static.Program()), pytest.raises(RuntimeError, match="log: "):
        y = static.data("x", []).log().exp()
        static.Executor().run(feed={"x": np.float32(0)}, fetch_list=[y])


def test_what_an_op_masks_by_itself_passes():
    x = oars.ones([1, 3, 1, 2], requires_grad=True)
    oars.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
    assert x.grad.isfinite().all()


def test_a_higher_level_only_warns():
    oars.set_flags({"FLAGS_check_nan_inf_level": 1})
    with pytest.warns(RuntimeWarning, match="1 NaN"):
        oars.zeros([1]) / 0
