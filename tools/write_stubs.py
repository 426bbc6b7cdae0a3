"""Writes the stubs that show editors what is attached at import. With --check, only compares."""

import inspect
import re
import sys
from pathlib import Path

import _oars
import _oars.compat.adapters.sparse  # for the members that it attaches
from _oars.engine.runtime.ops import MEMBERS, OPS

SOURCE = Path(_oars.__file__).parent
HEAD = """# Written by tools/write_stubs.py.
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import Place, PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import IntLike, IntsLike, Operand
"""
BUILTINS = {"bool", "int", "float", "complex", "str", "list", "tuple", "dict", "object", "slice"}
IMPORTED = {*re.findall(r"\w+", HEAD), "None", "np.ndarray"}


def annotation(text):
    """As it was written, if the stub has all the names in it. An op may shadow a built-in."""
    text = text if isinstance(text, str) else "Any"
    if not set(re.findall(r"[A-Za-z_][\w.]*", text)) <= BUILTINS | IMPORTED:
        return "Any"
    return re.sub(rf"\b({'|'.join(BUILTINS)})\b", r"builtins.\1", text)


class Text(str):
    __repr__ = str.__str__


def definition(name, function, is_method):
    signature = inspect.signature(function)
    parameters = [
        each.replace(
            annotation=Text(annotation(each.annotation)),
            default=each.empty if each.default is each.empty else Text("..."),
        )
        for each in signature.parameters.values()
    ]
    if is_method and parameters and parameters[0].kind <= parameters[0].POSITIONAL_OR_KEYWORD:
        parameters[0] = inspect.Parameter("self", parameters[0].kind)
    result = Text(annotation(signature.return_annotation))
    return f"def {name}{signature.replace(parameters=parameters, return_annotation=result)}: ..."


def methods_stub():
    members = {each.name: each.function for each in OPS if each.method} | MEMBERS
    lines = []
    for name, member in sorted(members.items()):
        if isinstance(member, property):
            lines += ["@property", definition(name, member.fget, True)]
            if member.fset:
                lines += [f"@{name}.setter", definition(name, member.fset, True)]
        else:
            lines.append(definition(name, member, True))
    return HEAD + "\nclass TensorMethods:\n" + "".join(f"    {line}\n" for line in lines)


def functions_stub():
    public = {each.name: each.function for each in OPS if each.public}
    lines = [definition(name, public[name], False) for name in sorted(public)]
    names = "".join(f'    "{name}",\n' for name in sorted(public))
    return f"{HEAD}\n__all__ = [\n{names}]\n\n" + "".join(f"{line}\n" for line in lines)


if __name__ == "__main__":
    stubs = {"engine/core/methods.pyi": methods_stub(), "ops/__init__.pyi": functions_stub()}
    for name, text in stubs.items():
        if "--check" not in sys.argv:
            (SOURCE / name).write_text(text)
        elif (SOURCE / name).read_text() != text:
            sys.exit(f"{name} is out of date; run tools/write_stubs.py")
