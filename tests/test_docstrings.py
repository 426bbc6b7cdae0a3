"""Runs every example in the source, and checks that `help` explains each argument."""

import doctest
import enum
import importlib
import inspect
import pkgutil

import numpy as np
import pytest

import _oars
import oars
from _oars.compat import modules, table
from _oars.engine.runtime.ops import OPS
from _oars.utils.docstrings import arguments_of, parameters, unexplained
from tools import write_reference

MODULES = [x.name for x in pkgutil.walk_packages(_oars.__path__, "_oars.") if "hook-" not in x.name]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    outcome = doctest.testmod(importlib.import_module(name), extraglobs={"oars": oars, "np": np})
    assert not outcome.failed


def test_every_op_has_an_example():
    ops = [each for each in OPS if each.recorded]
    assert not [each.name for each in ops if ">>>" not in (each.function.__doc__ or "")]


def lacking_help(things):
    faults = {}
    for name, thing in things.items():
        is_ours = callable(thing) and getattr(thing, "__module__", "").startswith("_oars.")
        if not is_ours or not (inspect.isfunction(thing) or inspect.isclass(thing)):
            continue
        if not thing.__doc__ or "as a layer." in thing.__doc__:
            faults[name] = "what it does"
        elif not (inspect.isclass(thing) and issubclass(thing, Exception | enum.Enum)):
            faults[name] = " ".join(unexplained(thing.__doc__, parameters(thing)))
    return [f"{name}: {what}" for name, what in faults.items() if what]


@pytest.mark.parametrize("module", [x for x in table.public_names() if x in table.modules()])
def test_help_explains_every_argument(module):
    sources = {name: table.names(module).get(name) for name in table.star_names(module)}
    names = [name for name, source in sources.items() if isinstance(source, table.Source)]
    faults = lacking_help({name: modules.resolve(module, name) for name in names})
    assert not faults, "\n".join(faults)


def test_help_explains_every_argument_of_a_tensor_method():
    members = {name: member for name, member in inspect.getmembers(oars.Tensor) if name[0] != "_"}
    faults = lacking_help(members)
    assert not faults, "\n".join(faults)


def test_a_layer_takes_from_its_function_the_entries_that_it_lacks():
    def function(x, low, high, axis):
        """Clips.

        Args:
            x: The values.
            low, high: The bounds,
                which are kept.
            axis: Along which.
        """

    @arguments_of(function)
    class Clip:
        """Clips along `axis`.

        >>> 1
        1
        """

        def __init__(self, low, high, axis, name=None): ...

    assert inspect.getdoc(Clip).splitlines() == [
        "Clips along `axis`.",
        "",
        "Args:",
        "    low, high: The bounds,",
        "        which are kept.",
        "    name: A label, which changes no result.",
        "",
        ">>> 1",
        "1",
    ]


def test_the_reference_has_what_help_shows(tmp_path):
    write_reference.write(tmp_path)
    assert "(paddle.nn.md)" in (tmp_path / "README.md").read_text("utf-8")
    page = (tmp_path / "paddle.nn.md").read_text("utf-8")
    entry = page.partition("## CrossEntropyLoss\n")[2].partition("\n## ")[0]
    assert "CrossEntropyLoss(weight=None, ignore_index=-100," in entry
    assert "- `label_smoothing`: " in entry
    assert write_reference.as_text("x < y, `x < y`") == r"x \< y, `x < y`"
