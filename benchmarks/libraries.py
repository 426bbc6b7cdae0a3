"""Each library as a function that makes a formula and its inputs into a call to time."""

import importlib
from types import SimpleNamespace


def tape_library(name, on_gpu=False, always_compiles=False):
    xp = importlib.import_module(name)
    F = xp.nn.functional
    lib = SimpleNamespace(xp=xp, softmax=F.softmax, silu=F.silu, gelu=F.gelu)
    lib.layer_norm = lambda x: F.layer_norm(x, list(x.shape[-1:]))
    make, grad = (xp.tensor, xp.autograd.grad) if name == "torch" else (xp.to_tensor, xp.grad)
    compilers = {"torch": lambda f: xp.compile(f), "oars": lambda f: xp.jit.to_static(f)}
    wait = (xp.cuda if name == "torch" else xp.device.cuda).synchronize

    def prepare(formula, values):
        tensors = [make(each).to(getattr(xp, dtype)) for each, dtype in values]
        tensors = [(x.cuda() if on_gpu else x).requires_grad_(formula.gradient) for x in tensors]

        def function(*inputs):
            return formula.function(lib, *inputs)

        if name == "torch":
            xp.compiler.reset()  # or else it takes each formula for a recompile of the last
        compiles = (formula.compiled or always_compiles) and name in compilers
        run = compilers[name](function) if compiles else function

        def call():
            result = grad(run(*tensors), tensors) if formula.gradient else run(*tensors)
            if on_gpu:
                wait()
            return result

        return call

    return prepare


def jax_library():
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    lib = SimpleNamespace(xp=jax.numpy, softmax=jax.nn.softmax, silu=jax.nn.silu)
    lib.gelu = lambda x: jax.nn.gelu(x, approximate=False)
    lib.layer_norm = jax.nn.standardize

    def prepare(formula, values):
        def function(inputs):
            return formula.function(lib, *inputs)

        run = jax.jit(jax.value_and_grad(function) if formula.gradient else function)
        tensors = [jax.numpy.asarray(each, dtype) for each, dtype in values]
        return lambda: jax.block_until_ready(run(tensors))

    return prepare
