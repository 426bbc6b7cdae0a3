"""`create_parameter`, which Paddle's Tensor has as a method."""

from typing import Any

from oars import lazy
from oars.engine.runtime.ops import register


@register(method=True, public=False)
def create_parameter(
    shape: Any,
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Any:
    """`oars.create_parameter`, with this tensor's elements as the shape."""
    create = lazy.__getattr__("create_parameter")
    return create(shape, dtype, name, attr, is_bias, default_initializer)
