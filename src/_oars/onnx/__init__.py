"""`onnx.export`: a second pass over the Graph that `jit.save` traces, which writes ONNX."""
