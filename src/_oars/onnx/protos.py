"""A Block as ONNX's messages, in the first opset that has all its operators, and as files."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper

from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import DType
from _oars.onnx.terms import Block, Operator, Term
from _oars.utils.files import replacing, together
from _oars.utils.version import full_version

MESSAGE_LIMIT = 2**31 - 1  # protobuf's, in bytes
_INLINE = 1024  # bytes; shape inference reads only the constants that lie in the model itself
_ALIGNMENT = 4096  # of external data, so that it can be mapped
_OTHER_NAMES = {"float32": "float", "float64": "double"}


def _type_name(dtype: DType) -> str:
    return _OTHER_NAMES.get(dtype.label, dtype.label)


def _type_code(dtype: DType) -> int:
    return onnx.TensorProto.DataType.Value(_type_name(dtype).upper())


@functools.cache
def _schema(type: str, opset: int) -> tuple[set[str], list[set[str]], list[set[str]]] | None:
    """The operator's attributes, and the types of each input and output."""
    if not onnx.defs.has(type, opset):
        return None
    schema = onnx.defs.get_schema(type, opset)
    inputs, outputs = ([set(x.types) for x in each] for each in (schema.inputs, schema.outputs))
    return set(schema.attributes), inputs, outputs


def _fits(operator: Operator, opset: int) -> bool:
    schema = _schema(operator.type, opset)
    if (
        schema is None
        or opset < operator.since
        or operator.attributes.keys() - schema[0] - {"axes"}
    ):
        return False
    values: list[Sequence[Term | None]] = [operator.inputs, operator.outputs]
    return all(
        f"tensor({_type_name(term.dtype)})" in allowed[min(n, len(allowed) - 1)]
        for terms, allowed in zip(values, schema[1:])
        for n, term in enumerate(terms)
        if term
    )


def first_opset(block: Block, opsets: range) -> tuple[int, str]:
    """The first that has all the block's operators, and one that those before it lack."""
    opset, cause = opsets[0], ""
    for operator in block.walk():
        if not _fits(operator, opset):
            opset = next(n for n in opsets if n > opset and _fits(operator, n))
            cause = operator.type
    return opset, cause


def _bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class _Writer:
    def __init__(self, block: Block, opset: int) -> None:
        self.opset = opset
        sizes = [(x.name, n, size) for x in block.inputs for n, size in enumerate(x.dims)]
        self._size_names = {size: f"{name}_{n}" for name, n, size in sizes if not is_known(size)}

    def _declare(self, where: Any, term: Term, is_inner: bool) -> None:
        """Within a loop, one name would stand for a size that changes."""
        names = {} if is_inner else self._size_names
        dims = [int(size) if is_known(size) else names.get(size) for size in term.dims]
        where.append(helper.make_tensor_value_info(term.name, _type_code(term.dtype), dims))

    def _add(self, graph: onnx.GraphProto, operator: Operator) -> None:
        inputs = [each.name if each else "" for each in operator.inputs]
        outputs, attributes = [each.name for each in operator.outputs], dict(operator.attributes)
        schema = _schema(operator.type, self.opset)
        if schema and "axes" in attributes.keys() - schema[0]:  # later opsets take them as an input
            inputs.append(f"{outputs[0]}:axes")
            axes = onnx.numpy_helper.from_array(np.array(attributes.pop("axes"), np.int64))
            graph.node.append(helper.make_node("Constant", [], inputs[-1:], value=axes))
        while inputs and not inputs[-1]:
            inputs.pop()
        node = graph.node.add(op_type=operator.type, name=outputs[0], input=inputs, output=outputs)
        for name, value in attributes.items():
            if isinstance(value, Block):
                inner = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
                self.fill(inner, value, f"{node.name}.{name}", is_inner=True)
            else:
                plain = _type_code(value) if isinstance(value, DType) else value
                node.attribute.append(helper.make_attribute(name, plain))

    def fill(self, graph: onnx.GraphProto, block: Block, name: str, is_inner: bool = False) -> None:
        graph.name = name
        for where, terms in (graph.input, block.inputs), (graph.output, block.outputs):
            for term in terms:
                self._declare(where, term, is_inner)
        for operator in block.operators:
            self._add(graph, operator)


def _put_outside(tensor: onnx.TensorProto, data: np.ndarray, file: BinaryIO, name: str) -> None:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": name, "offset": file.tell(), "length": data.size}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(data.data)


def write(block: Block, constants: Sequence[Term], opset: int, path: str) -> None:
    """Weights that would not fit in one message go to `path`.data."""
    imports = [helper.make_opsetid("", opset)]
    model = onnx.ModelProto(
        ir_version=helper.find_min_ir_version_for(imports),
        opset_import=imports,
        producer_name="oars",
        producer_version=full_version,
    )
    _Writer(block, opset).fill(model.graph, block, "model")
    arrays = [np.asarray(each.value) for each in constants]
    tensors = [
        model.graph.initializer.add(name=x.name, dims=array.shape, data_type=_type_code(x.dtype))
        for x, array in zip(constants, arrays)
    ]
    framing = 16  # bytes that a tensor's data may add for tags and lengths
    fits = model.ByteSize() + sum(each.nbytes + framing for each in arrays) < MESSAGE_LIMIT
    large = []
    for tensor, array in zip(tensors, arrays):
        if fits or array.nbytes <= _INLINE:
            tensor.raw_data = _bytes(array).tobytes()
        else:
            large.append((tensor, array))
    with together():
        if large:
            with replacing(f"{path}.data") as data:
                for tensor, array in large:
                    _put_outside(tensor, _bytes(array), data, f"{os.path.basename(path)}.data")
        with replacing(path) as file:
            file.write(model.SerializeToString())


def check(path: str) -> None:
    onnx.checker.check_model(path)
