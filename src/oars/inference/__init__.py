"""Running exported models, as `paddle.inference` does."""

from oars.inference.config import Config, PlaceType, PrecisionType
from oars.inference.handles import DataType, Tensor, get_num_bytes_of_data_type
from oars.inference.predictor import Predictor, PredictorPool, create_predictor, get_version

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]
