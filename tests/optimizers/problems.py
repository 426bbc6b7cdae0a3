"""Small problems that the optimizers' tests share."""

import numpy as np

import oars

START = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])
GRADS = np.random.default_rng(0).normal(size=(10, *START.shape))


def parameter(values=START, dtype="float64", **attributes):
    made = oars.create_parameter(
        list(np.shape(values)), dtype, attr=oars.ParamAttr(**attributes), is_bias=True
    )
    made.set_value(oars.to_tensor(np.asarray(values)).astype(dtype))
    return made


def descend(optimizer, parameters, grads=GRADS):
    for grad in grads:
        for each in parameters:
            each.grad = oars.to_tensor(np.asarray(grad)).astype(each.dtype)
        optimizer.step()
