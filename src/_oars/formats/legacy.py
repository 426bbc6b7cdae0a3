"""The program format of Paddle 1 and 2: a protobuf message, of which this knows a part."""

import functools
from collections import ChainMap
from typing import Any, TypeAlias

from _oars.engine.core.dtypes import int64
from _oars.formats.model import NESTING_LIMIT, Block, Id, Model, Operator, Type
from _oars.formats.protos import message_class
from _oars.formats.records import DTYPE_CODES

Scope: TypeAlias = ChainMap[str, str]  # from a name in the file to the value that it means

_MESSAGES = {
    "Program": "1 blocks Block*, 4 version Version",
    "Version": "1 number int64",
    "Block": "3 variables Variable*, 4 operators Operator*",
    "Variable": "1 name string, 2 type Kind, 3 persistable bool, 6 stop_gradient bool",
    "Kind": "1 code int32, 3 dense Dense, 4 array Dense",
    "Dense": "1 tensor Tensor, 2 lod_levels int32",
    "Tensor": "1 dtype int32, 2 dims int64*",
    "Operator": "1 inputs Slot*, 2 results Slot*, 3 name string, 4 attributes Attribute*",
    "Slot": "1 name string, 2 values string*",
    "Scalar": "2 truth bool, 3 integer int64, 4 real double, 5 pair Complex",
    "Complex": "1 real double, 2 imag double",
    "Attribute": "1 name string, 2 code int32, 3 code0 int32, 4 code1 float, 5 code2 string, "
    "6 code3 int32*, 7 code4 float*, 8 code5 string*, 10 code6 bool, 11 code7 bool*, "
    "12 code8 int32, 13 code9 int64, 14 code10 int32*, 15 code11 int64*, 16 code12 double*, "
    "17 code13 string, 18 code14 string*, 19 code15 double, 20 code16 Scalar, 21 code17 Scalar*",
}
_KINDS = _TENSOR, _RANK_TABLE, _ARRAY = 7, 12, 13
_VARIABLE, _VARIABLES, _SCALAR, _SCALARS = 13, 14, 16, 17


@functools.cache
def program_message() -> Any:
    return message_class(_MESSAGES, "Program")


def _number(scalar: Any) -> Any:
    if scalar.HasField("pair"):
        return complex(scalar.pair.real, scalar.pair.imag)
    return next((value for _, value in scalar.ListFields()), 0)


def _slots(slots: Any, scope: Scope) -> dict[str, list[Id]]:
    return {slot.name: [scope.get(name, name) for name in slot.values] for slot in slots}


def _operator(entry: Any, scope: Scope) -> Operator:
    inputs, attributes = _slots(entry.inputs, scope), {}
    for each in entry.attributes:
        value = getattr(each, f"code{each.code}")
        if each.code in (_VARIABLE, _VARIABLES):  # an attribute that is computed
            names = [value] if each.code == _VARIABLE else value
            inputs[each.name] = [scope.get(name, name) for name in names]
        elif each.code == _SCALAR:
            attributes[each.name] = _number(value)
        elif each.code == _SCALARS:
            attributes[each.name] = [*map(_number, value)]
        elif each.name != "op_callstack":
            is_one = isinstance(value, int | float | str | bytes)
            attributes[each.name] = value if is_one else list(value)
    return Operator(entry.name, inputs, _slots(entry.results, scope), attributes)


class _Reader:
    """A variable of an inner block hides any outer one of its name, so it gets another name."""

    def __init__(self, program: Any) -> None:
        self.model = Model(is_legacy=True, version=program.version.number)
        self._unread = dict(enumerate(program.blocks))

    def _declare(self, variable: Any, value: str) -> None:
        model, is_array = self.model, variable.type.code == _ARRAY
        dense = variable.type.array if is_array else variable.type.dense
        if variable.type.code == _RANK_TABLE:
            model.types[value] = Type((-1,), int64)
        elif dense.tensor.dtype in DTYPE_CODES:
            dims = (-1,) * is_array + tuple(dense.tensor.dims)
            model.types.setdefault(value, Type(dims, DTYPE_CODES[dense.tensor.dtype]))
        if is_array:
            model.arrays.add(value)
        elif variable.persistable:
            model.parameters[value] = value
            model.frozen.update([value] * variable.stop_gradient)
        elif dense.lod_levels == 1:
            model.sequences.add(value)

    def block(self, number: int, outer: Scope) -> tuple[Block, Scope]:
        if len(outer.maps) > NESTING_LIMIT + 1:
            raise ValueError(f"branches and loops nest more than {NESTING_LIMIT} deep")
        entry, block, scope = self._unread.pop(number), Block(), outer.new_child()
        for variable in (each for each in entry.variables if each.type.code in _KINDS):
            name, is_global = variable.name, number == 0 or variable.persistable
            scope[name] = name if is_global else f"{name} of block {number}"
            self._declare(variable, scope[name])
            block.variables.update([] if is_global else [scope[name]])
        for each in entry.operators:
            operator = _operator(each, scope)
            if operator.name == "pylayer":  # a second block is for its gradient
                operator.attributes["sub_block"] = operator.attributes.pop("blocks")[0]
            if "sub_block" in operator.attributes:
                self._add_block(operator, each, scope)
            elif operator.name == "write_to_array":  # its result is an input too
                assert isinstance(operator.inputs, dict)
                operator.inputs["Array"] = operator.writes()
            elif operator.name == "slice" and not self.model.arrays.isdisjoint(operator.writes()):
                operator.attributes["gives_array"] = True
            if operator.name != "assign" or operator.reads() != operator.writes():
                block.operators.append(operator)
        return block, scope

    def _add_block(self, operator: Operator, entry: Any, scope: Scope) -> None:
        block, inner = self.block(operator.attributes.pop("sub_block"), scope)
        operator.blocks = [block]
        if operator.name == "recurrent":  # a step has its slices under the names of the wholes
            slots = _slots([*entry.inputs, *entry.results], inner)
            before, after = (operator.attributes.pop(x) for x in ("ex_states", "states"))
            block.arguments = [*(inner.get(x, x) for x in before), *slots["inputs"]]
            block.results = [*(inner.get(x, x) for x in after), *slots["outputs"]]
        else:  # their lists of what the block reads and writes are often incomplete
            assert isinstance(operator.inputs, dict)
            operator.inputs = {k: v for k, v in operator.inputs.items() if k.startswith("Cond")}
            operator.results = {}


def read_legacy(data: bytes) -> Model:
    reader = _Reader(program_message().FromString(data))
    model, (block, _) = reader.model, reader.block(0, ChainMap())
    ends: dict[str, list[tuple[int, str]]] = {"feed": [], "fetch": []}
    for operator in block.operators:
        if operator.name in ends:
            (value,) = operator.writes() if operator.name == "feed" else operator.reads()
            assert isinstance(value, str), "a name is not text"
            ends[operator.name].append((operator.attributes["col"], value))
        else:
            model.body.operators.append(operator)
    model.inputs = {name: name for _, name in sorted(ends["feed"])}
    model.outputs = [(name, name) for _, name in sorted(ends["fetch"])]
    names = [*model.types, *model.parameters]
    for operator in model.body.walk():
        names += [operator.name, *operator.attributes]
    if not all(isinstance(name, str) for name in names):  # protobuf gives bytes for bad UTF-8
        raise ValueError("a name is not text")
    return model
