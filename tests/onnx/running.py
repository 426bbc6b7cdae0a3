"""Exports a function, and runs that in ONNX Runtime with its default optimisations."""

import numpy as np
import onnx
import onnxruntime

import oars
from _oars.testing import modes

onnxruntime.set_default_logger_severity(4)


class Exported:
    def __init__(self, function, specs, folder, *options, **configs):
        oars.onnx.export(function, folder / "model", specs, *options, **configs)
        self.path = folder / "model.onnx"
        onnx.checker.check_model(self.path, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.path, settings)
        self.inputs = [each.name for each in self.session.get_inputs()]

    def __call__(self, *arrays):
        return self.session.run(None, dict(zip(self.inputs, map(np.asarray, arrays), strict=True)))

    @property
    def opset(self):
        return onnx.load(self.path).opset_import[0].version

    @property
    def operators(self):
        def within(graph):
            for node in graph.node:
                yield node.op_type
                for each in node.attribute:
                    yield from within(each.g)

        return set(within(onnx.load(self.path).graph))


def specs_of(arrays, dynamic=True):
    shapes = [[None] * x.ndim if dynamic else x.shape for x in arrays]
    return [oars.static.InputSpec(shape, x.dtype) for shape, x in zip(shapes, arrays)]


def assert_agree(model, function, *arrays, rtol=1e-4, atol=1e-5):
    for got, wanted in zip(model(*arrays), modes.eagerly(function, arrays), strict=True):
        modes.assert_close(got, wanted, str([x.shape for x in arrays]), rtol, atol)
