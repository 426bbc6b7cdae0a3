"""Tools that work on the parameters of layers."""

from oars.nn.utils.clipping import clip_grad_norm_, clip_grad_value_
from oars.nn.utils.flattening import parameters_to_vector, vector_to_parameters
from oars.nn.utils.normalised import remove_weight_norm, spectral_norm, weight_norm

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]
