import pytest

import oars


def test_a_custom_op_is_compiled_and_differentiated_as_its_function_is():
    @oars.library.custom_op("tests::cube", mutates_args=())
    def cube(x):
        return x * x * x

    cube.register_fake(oars.empty_like)
    x = oars.to_tensor(2.0, stop_gradient=False)
    oars.jit.to_static(lambda x: oars.ops.tests.cube.default(x) + cube(x))(x).backward()
    assert x.grad.item() == 24
    with pytest.raises(ValueError, match="tests::cube has been declared"):
        oars.library.custom_op("tests::cube", abs, mutates_args=())
    assert not hasattr(oars.ops.tests, "absent")


def test_a_library_of_cpp_is_refused():
    with pytest.raises(NotImplementedError, match="load_library"):
        oars.ops.load_library("kernels.so")
