"""Paddle 3's program format: PIR, as JSON."""

import itertools
import json
import math
import operator
from typing import Any, NamedTuple

from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.formats.model import NESTING_LIMIT, Block, Id, Model, Operator, Type

_DTYPES = {
    "0.t_bool": dtypes.bool,
    "0.t_ui8": dtypes.uint8,
    "0.t_i8": dtypes.int8,
    "0.t_i16": dtypes.int16,
    "0.t_i32": dtypes.int32,
    "0.t_i64": dtypes.int64,
    "0.t_f16": dtypes.float16,
    "0.t_bf16": dtypes.bfloat16,
    "0.t_f32": dtypes.float32,
    "0.t_f64": dtypes.float64,
    "0.t_c64": dtypes.complex64,
    "0.t_c128": dtypes.complex128,
}
_TAGS = {dtype: tag for tag, dtype in _DTYPES.items()}
_ARRAY, _SPARSE = "1.t_dense_tensor_array", "1.t_sparse_coo_tensor"
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_DIALECTS = {"combine": 0, "split_vector": 0, "yield": 2}  # all others are in Paddle's own, 1
_UNSET = "Undefined(ALL_DTYPE)"


class Tagged(NamedTuple):
    """An attribute to write whose kind Python's type does not tell: "i32", "f64", "intarray"..."""

    kind: str | None
    value: Any


def _type(entry: dict[str, Any]) -> Any:
    """None for a type that oars has no use for. An array of tensors is taken as their stack."""
    tag = entry["#"]
    if tag == "0.t_vec":
        return [_type(each) if each["#"] != tag else None for each in entry["D"]]
    if tag not in ("0.t_dtensor", _ARRAY, _SPARSE) or entry["D"][0]["#"] not in _DTYPES:
        return None
    dims = tuple(map(operator.index, entry["D"][1]))
    return Type((-1, *dims) if tag == _ARRAY else dims, _DTYPES[entry["D"][0]["#"]])


def _attribute(entry: dict[str, Any]) -> Any:
    if entry["#"] == "0.a_array":
        return [_attribute(each) for each in entry["D"]]
    if entry["#"] == "1.a_dtype":
        return None if entry["D"] == _UNSET else dtypes.as_dtype(entry["D"])
    if entry["#"] == "1.a_scalar":
        return entry["D"][-1]
    return _NOT_FINITE[entry["VD"]] if "VD" in entry else entry.get("D")


def _declared(model: Model, entry: dict[str, Any], key: str = "%") -> Id:
    value = operator.index(entry[key])
    if entry.get("TT") and (found := _type(entry["TT"])) is not None:
        model.types[value] = found
        if entry["TT"]["#"] == _ARRAY:
            model.arrays.add(value)
        elif entry["TT"]["#"] == _SPARSE:
            model.sparse.add(value)
    return value


def _block(model: Model, region: dict[str, Any], depth: int) -> Block:
    if depth > NESTING_LIMIT:
        raise ValueError(f"branches and loops nest more than {NESTING_LIMIT} deep")
    (entry,) = region["blocks"] or [{"args": [], "ops": []}]
    block = Block([_declared(model, each, "#") for each in entry["args"]])
    outputs: list[tuple[int, str, int]] = []
    for each in entry["ops"]:
        if each["#"] == "p":
            name, (is_stored, _, is_trained) = str(each["A"][3]), each.get("OA", (1, 0, 1))
            if is_stored:  # a recurrent network's scratch space is not
                model.parameters[name] = _declared(model, each["O"])
                model.frozen.update([name] * (not is_trained))
            continue
        name = each["#"].partition(".")[2] + "_vector" * (each["#"] in ("0.split", "0.slice"))
        inputs = [operator.index(value["%"]) for value in each["I"]]
        results = [_declared(model, value) for value in each["O"]]
        attributes = {str(one["N"]): _attribute(one["AT"]) for one in each["A"]}
        if name in ("data", "feed"):
            model.inputs[str(attributes["name"])] = results[0]
            flags = {one["N"]: _attribute(one["AT"]) for one in each.get("OA", ())}
            if name == "data" and any(flags.get("persistable", ())):
                model.persistable.add(str(attributes["name"]))
        elif name in ("fetch", "shadow_output"):
            label = attributes["name" if name == "fetch" else "output_name"]
            outputs.append((attributes.get("col", len(outputs)), str(label), inputs[0]))
        elif name == "yield":
            block.results = [*inputs]
        else:
            blocks = [_block(model, inner, depth + 1) for inner in each.get("regions", ())]
            given = [value or None for value in inputs]
            block.operators.append(Operator(name, [*given], [*results], attributes, blocks))
    model.outputs += [(label, value) for _, label, value in sorted(outputs)]
    return block


def read_pir(data: bytes) -> Model:
    document, model = json.loads(data), Model()
    if document["base_code"]["magic"] != "pir":
        raise ValueError("it is JSON, but not PIR")
    model.body = _block(model, document["program"]["regions"][0], 0)
    return model


def _type_entry(found: Type | list[Type]) -> dict[str, Any]:
    if isinstance(found, list):
        return {"#": "0.t_vec", "D": list(map(_type_entry, found))}
    return {"#": "0.t_dtensor", "D": [{"#": _TAGS[found.dtype]}, found.dims, "NCHW", [], 0]}


def _attribute_entry(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, DType):
        return {"#": "1.a_dtype", "D": _UNSET if value is None else value.label}
    kind, value = value if isinstance(value, Tagged) else (None, value)
    if kind in ("intarray", "place"):
        return {"#": f"1.a_{kind}", "D": value}
    if isinstance(value, list | tuple):
        return {"#": "0.a_array", "D": [_attribute_entry(Tagged(kind, each)) for each in value]}
    kind = kind or {bool: "bool", int: "i32", float: "f32", str: "str"}[type(value)]
    if value in (math.inf, -math.inf):
        return {"#": f"0.a_{kind}", "VD": "INF" if value > 0 else "-INF"}
    return {"#": f"0.a_{kind}", "D": value}


def _named(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"AT": _attribute_entry(value), "N": name} for name, value in attributes.items()]


ANYWHERE = Tagged("place", [0, 0, ""])


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model, self.regions = model, itertools.count()
        self.spare = itertools.count(max(map(int, model.types), default=0) + 1)

    def value(self, value: Id | None, key: str = "%") -> dict[str, Any]:
        assert value is not None
        return {key: value, "TT": _type_entry(self.model.types[value])}

    def operator(self, each: Operator, **flags: Any) -> dict[str, Any]:
        assert isinstance(each.inputs, list) and isinstance(each.results, list)
        types = [self.model.types[value] for value in each.results if value]
        # Paddle differentiates a loaded model only through the values that say it may.
        stops = [not (one if isinstance(one, Type) else one[0]).dtype.is_inexact for one in types]
        stops = [stop or not each.inputs for stop in stops]
        entry = {
            "#": f"{_DIALECTS.get(each.name, 1)}.{each.name.removesuffix('_vector')}",
            "A": _named(each.attributes),
            "I": [{"%": value or 0} for value in each.inputs],
            "O": list(map(self.value, each.results)),
            "OA": _named(flags | {"stop_gradient": stops}) if stops else [],
        }
        if each.blocks:
            entry["regions"] = [self.region(block, [], [self.end(block)]) for block in each.blocks]
        return entry

    def end(self, block: Block) -> dict[str, Any]:
        return self.operator(Operator("yield", [*block.results], []))

    def region(self, block: Block, first: list[Any], last: list[Any]) -> dict[str, Any]:
        number, arguments = next(self.regions), [self.value(x, "#") for x in block.arguments]
        operators = [*first, *map(self.operator, block.operators), *last]
        entry = {"#": f"block_{number}", "args": arguments, "ops": operators}
        return {"#": f"region_{number}", "blocks": [entry]}

    def program(self) -> dict[str, Any]:
        model, first, last = self.model, list[Any](), list[Any]()
        for name, value in model.parameters.items():
            flags = [1, 1, 0] if name in model.frozen else [1, 0, 1]
            entry = {"#": "p", "A": [0, 1, 1, name], "O": self.value(value), "OA": flags}
            first.append(entry | {"DA": [], "QA": []})
        for name, value in model.inputs.items():
            dims, dtype = model.type_of(value)
            shape = Tagged("intarray", dims)
            attributes = {"name": name, "shape": shape, "dtype": dtype, "place": ANYWHERE}
            first.append(self.operator(Operator("data", [], [value], attributes)))
        for column, (name, value) in enumerate(model.outputs):
            model.types[result := next(self.spare)] = model.types[value]
            fetch = Operator("fetch", [value], [result], {"name": name, "col": column})
            last.append(self.operator(fetch, persistable=[True]))
        return {"regions": [self.region(model.body, first, last)]}


def write_pir(model: Model) -> bytes:
    head = {"magic": "pir", "trainable": True, "version": 4}
    document = {"base_code": head, "program": _Writer(model).program()}
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
