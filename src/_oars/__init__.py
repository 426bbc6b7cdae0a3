"""The implementation, in layers. `oars` shows it under Paddle's names."""

from _oars import methods  # every layer counts on Tensor having its methods
