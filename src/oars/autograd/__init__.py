"""Automatic differentiation."""

from oars.autograd import members
from oars.autograd.gradients import backward, grad
from oars.autograd.modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = ["backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
