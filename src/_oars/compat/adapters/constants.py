"""Plain values that Paddle's modules hold."""

import enum
import importlib

from _oars.engine.core import dtypes

newaxis = None
paddle = importlib.import_module("oars")  # Paddle's root imports itself, and programs lean on that

# Job schedulers look for these in the logs of a run that has failed.
AADIFF_ERROR = "PaddleRecall error(101): AAdiff"
LOSS_NAN_ERROR = "PaddleRecall error(102): LossNan"
LOSS_INF_ERROR = "PaddleRecall error(104): LossInf"


class ParameterType(enum.Enum):
    """The dtypes of the parameters that can be sharded."""

    fp16 = dtypes.float16
    bf16 = dtypes.bfloat16
    fp32 = dtypes.float32


# The operators that the passes of `static.quantization` can rewrite: none, since all are refused.
QUANTIZABLE_OPERATORS: dict[str, object] = {}
