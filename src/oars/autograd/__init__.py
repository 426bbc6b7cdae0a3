"""Automatic differentiation."""

from oars.autograd import members
from oars.autograd.gradients import backward, grad
from oars.autograd.jacobians import hessian, jacobian
from oars.autograd.modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oars.autograd.py_layer import PyLayer, PyLayerContext
from oars.autograd.saving import saved_tensors_hooks

Function = PyLayer

__all__ = [
    "Function",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "no_grad",
    "saved_tensors_hooks",
    "set_grad_enabled",
]
