"""Paddle's decorator that serves a function from a Predictor. Here it is compiled in place."""

from __future__ import annotations

import functools
from contextlib import nullcontext
from typing import Any

from _oars.amp.auto_cast import auto_cast
from _oars.autograd.modes import no_grad
from _oars.compile.api import to_static
from _oars.layers.base import Layer


def is_inference_mode(function: object) -> bool:
    """Whether `inference` has wrapped `function`, or its `forward` if it is a layer."""
    return hasattr(function.forward if isinstance(function, Layer) else function, "_is_served")


def inference(
    function: Any = None,
    cache_static_model: bool = False,
    save_model_dir: str | None = None,
    memory_pool_init_size_mb: int = 1000,
    precision_mode: str = "float32",
    switch_ir_optim: bool = True,
    switch_ir_debug: bool = False,
    enable_cinn: bool = False,
    with_trt: bool = False,
    trt_precision_mode: str = "float32",
    trt_use_static: bool = False,
    collect_shape: bool = False,
    enable_new_ir: bool = False,
    exp_enable_use_cutlass: bool = False,
    delete_pass_lists: list[str] | None = None,
    skip_prune_program: bool = False,
) -> Any:
    """Compile a `function` or a layer, to run without gradients. A call or a decorator.

    Args:
        precision_mode: "float16" or "bfloat16" runs it under `auto_cast`.
        cache_static_model, save_model_dir: No model is written; kernels are kept on disk anyway.
        enable_cinn, with_trt: CINN and TensorRT are refused.
        trt_precision_mode, trt_use_static, collect_shape: Only TensorRT would read them.
        switch_ir_optim, switch_ir_debug, enable_new_ir, delete_pass_lists: They choose among
            Paddle's passes, and have no effect.
        memory_pool_init_size_mb, exp_enable_use_cutlass, skip_prune_program: Nor have these.

    >>> oars.incubate.inference(oars.nn.Linear(2, 1))(oars.ones([2])).stop_gradient
    True
    """
    if enable_cinn or with_trt:
        raise NotImplementedError("inference: oars has neither CINN nor TensorRT")

    def served(target: Any) -> Any:
        if is_inference_mode(target):
            return target
        if isinstance(target, Layer):
            vars(target)["forward"] = served(target.forward)
            return target
        compiled = to_static(target)

        @functools.wraps(target)
        def call(*args: Any, **kwargs: Any) -> Any:
            is_half = precision_mode != "float32"
            with no_grad(), auto_cast(dtype=precision_mode) if is_half else nullcontext():
                return compiled(*args, **kwargs)

        vars(call)["_is_served"] = True
        return call

    return served if function is None else served(function)
