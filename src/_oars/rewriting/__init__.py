"""Python's control flow on values that only running can tell, as branches and loops of a model.

`syntax` turns a function's statements into calls of `runtime`, which act as Python does on plain
values. On any other, `tracing` runs the block inside `cond` or `while_loop`: a `snapshot` tells
what the block changed, and `forms` turns that into tensors and back.
"""
