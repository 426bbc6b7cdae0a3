"""Paddle 2's program format, `.pdmodel`: a protobuf message, of which this knows a part."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from _oars.formats.model import Id, Model, Operator, Type
from _oars.formats.records import DTYPE_CODES

# Each field is its number, name and type, with a star if it repeats.
_MESSAGES = {
    "Program": "1 blocks Block*",
    "Block": "3 variables Variable*, 4 operators Operator*",
    "Variable": "1 name string, 2 type Kind, 3 persistable bool, 6 stop_gradient bool",
    "Kind": "1 code int32, 3 dense Dense",
    "Dense": "1 tensor Tensor",
    "Tensor": "1 dtype int32, 2 dims int64*",
    "Operator": "1 inputs Slot*, 2 results Slot*, 3 name string, 4 attributes Attribute*",
    "Slot": "1 name string, 2 values string*",
    "Scalar": "2 truth bool, 3 integer int64, 4 real double",
    "Attribute": "1 name string, 2 code int32, 3 code0 int32, 4 code1 float, 5 code2 string, "
    "6 code3 int32*, 7 code4 float*, 10 code6 bool, 11 code7 bool*, 13 code9 int64, "
    "15 code11 int64*, 16 code12 double*, 17 code13 string, 18 code14 string*, 19 code15 double, "
    "20 code16 Scalar, 21 code17 Scalar*",
}
_TENSOR = 7
_VARIABLE, _VARIABLES, _SCALAR, _SCALARS = 13, 14, 16, 17


@functools.cache
def program_message() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="program.proto")
    for message, fields in _MESSAGES.items():
        entry = file.message_type.add(name=message)
        for number, name, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field, kind = (
                entry.field.add(name=name, number=int(number), label=label),
                kind.strip("*"),
            )
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Program"))


def _number(scalar: Any) -> Any:
    return next((value for _, value in scalar.ListFields()), 0)


def _operator(entry: Any) -> Operator:
    inputs: dict[str, list[Id]] = {slot.name: list(slot.values) for slot in entry.inputs}
    attributes = {}
    for each in entry.attributes:
        value = getattr(each, f"code{each.code}", None)
        if each.code in (_VARIABLE, _VARIABLES):  # an attribute that is computed
            inputs[each.name] = [each.code13] if each.code == _VARIABLE else list(each.code14)
        elif each.code in (_SCALAR, _SCALARS):
            scalars = each.code17
            attributes[each.name] = (
                _number(value) if each.code == _SCALAR else [*map(_number, scalars)]
            )
        elif value is not None:
            attributes[each.name] = value if isinstance(value, int | float | str) else list(value)
    results = {slot.name: list(slot.values) for slot in entry.results}
    return Operator(entry.name, inputs, results, attributes)


def read_legacy(data: bytes) -> Model:
    """Only the outermost block: the operators that have others are among those that oars lacks."""
    block, model = program_message().FromString(data).blocks[0], Model(is_legacy=True)
    for variable in (each for each in block.variables if each.type.code == _TENSOR):
        tensor = variable.type.dense.tensor
        if tensor.dtype in DTYPE_CODES:
            model.types[variable.name] = Type(tuple(tensor.dims), DTYPE_CODES[tensor.dtype])
        if variable.persistable:
            model.parameters[variable.name] = variable.name
            if variable.stop_gradient:
                model.frozen.add(variable.name)
    ends: dict[str, list[tuple[int, str]]] = {"feed": [], "fetch": []}
    for entry in block.operators:
        operator = _operator(entry)
        if operator.name in ends:
            slot = (entry.results if operator.name == "feed" else entry.inputs)[0]
            ends[operator.name].append((operator.attributes["col"], slot.values[0]))
        else:
            model.body.operators.append(operator)
    model.inputs = {name: name for _, name in sorted(ends["feed"])}
    model.outputs = [(name, name) for _, name in sorted(ends["fetch"])]
    operators = (operator.name for operator in model.body.operators)
    names = [*model.types, *model.parameters, *model.inputs, *dict(model.outputs), *operators]
    if not all(isinstance(name, str) for name in names):  # protobuf gives bytes for bad UTF-8
        raise ValueError("a name is not text")
    return model
