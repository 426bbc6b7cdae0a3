import pytest
from oars.incubate.jit import inference, is_inference_mode

import oars


def test_a_method_is_served_without_gradients_in_the_precision_asked_for():
    class Model(oars.nn.Linear):
        @inference(precision_mode="float16")
        def forward(self, x):
            return x @ self.weight

    model = Model(2, 1)
    y = model(oars.ones([1, 2]))
    assert (is_inference_mode(model), y.stop_gradient, y.dtype) == (True, True, oars.float16)
    assert y.item() == pytest.approx(model.weight.sum().item(), abs=0.01)
    assert not is_inference_mode(oars.nn.ReLU())
    with pytest.raises(NotImplementedError, match="TensorRT"):
        inference(with_trt=True)
