"""Python's control flow on tensors and sizes, in an exported model and in a Program."""

import re
from collections import Counter

import numpy as np
import pytest
from oars.static import InputSpec

import oars
from _oars.engine.runtime.trees import leaves
from _oars.formats.model_files import read_program
from _oars.rewriting import functions
from tests.rewriting.programs import NETWORK, PROGRAMS, nested_loops, raising

INPUTS = [
    np.random.default_rng(n).normal(n % 3 - 1, 1, (rows, 3)).astype("float32")
    for n, rows in enumerate([1, 2, 3, 5, 3, 1, 6])
]


def exported(function, folder):
    oars.jit.save(function, folder / "m", [InputSpec([None, 3])])
    return oars.jit.load(folder / "m")


def as_program(function):
    oars.enable_static()
    try:
        with oars.static.program_guard(program := oars.static.Program()):
            results = oars.jit.to_static(function)(oars.static.data("x", [None, 3]))
            results = [oars.to_tensor(each) for each in leaves(results)]
    finally:
        oars.disable_static()
    return lambda x: oars.static.Executor().run(program, {"x": x.numpy()}, results)


def assert_agree(model, function, inputs=INPUTS):
    for x in inputs:
        wanted = leaves(function(oars.to_tensor(x)))
        for got, each in zip(leaves(model(oars.to_tensor(x))), wanted, strict=True):
            assert np.shape(got) == tuple(np.shape(each))
            np.testing.assert_allclose(got, each, 1e-5, 1e-5)


@pytest.fixture(autouse=True)
def without_compiling():
    with oars.testing.jit("0"):
        yield


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda each: each.__name__)
def test_an_export_agrees_with_python(function, tmp_path):
    assert_agree(exported(function, tmp_path), function)


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda each: each.__name__)
def test_a_compiled_function_agrees_with_python(function):
    with oars.testing.jit("1"):
        assert_agree(oars.jit.to_static(function, full_graph=True), function, INPUTS[:2])


# Static values have no views, so a write reaches no other value.
@pytest.mark.parametrize(
    "function", [x for x in PROGRAMS if x.__name__ != "writes"], ids=lambda each: each.__name__
)
def test_a_program_agrees_with_python(function):
    assert_agree(as_program(function), function, INPUTS[:4])


@pytest.mark.parametrize("x", [np.zeros((101, 3)), np.full((1, 3), 200)])
def test_a_model_fails_where_python_would(x, tmp_path):
    with pytest.raises(ValueError, match="Assert"):
        exported(raising, tmp_path)(oars.to_tensor(x, "float32"))


def test_a_layer_keeps_nothing_of_the_trace(tmp_path):
    NETWORK(oars.ones([2, 3]))
    exported(NETWORK, tmp_path)
    assert NETWORK[1].steps == 2
    assert NETWORK[1]._Gate__last.numpy().shape == (2, 3)


def ranks_differ(x):
    y = x if x.sum() > 0 else x.sum()  # here
    return y


def maybe_none(x):
    y = None
    if x.sum() > 0:
        y = x
    return x if y is None else y  # here


def names_differ(x):
    name = "exp"
    while x.sum() < 0:
        x, name = x + 1, "abs"
    return getattr(x, name)()  # here


def maybe_a_key(x):
    found = {}
    if x.sum() > 0:
        found["x"] = x
    return x + ("x" in found)  # here


def maybe_an_alias(x):
    y = x + 1
    z = y if x.sum() > 0 else y * 2
    z[0] = 0
    return y  # here


def written_after_it_was_listed(x):
    y, items = x + 1, []
    for n in range(len(x)):
        items.append(y)
        y[n] = 0
    return oars.stack(items)  # here


def caught(x):
    try:
        assert x.sum() > 0  # here
    except AssertionError:
        return -x
    return x


def changes_a_set(x):
    seen = set()
    if x.sum() > 0:  # here
        seen.add(1)
    return x * len(seen)


def sorts_what_grew(x):
    items = [row for row in x]  # noqa: C416
    items.reverse()  # here
    return items[0]


def chooses_a_layer(x):
    return NETWORK[x[0, :2].argmax()](x)  # here


def maybe_a_result(x):
    def positive():
        if x.sum() > 0:
            return x

    return x + (positive() is None)  # here


def counts_keys(x):
    found = {}
    if x.sum() > 0:
        found["x"] = x
    return x * len(found)  # here


def unpacks_what_grew(x):
    _, *rest = [*list(x), x[0]]  # here
    return oars.stack(rest)


def handles_one_arm(x):
    try:
        if x.sum() > 0:  # here
            x = {}["x"]
    except:  # noqa: E722
        x = -x
    return x


REFUSED = [ranks_differ, maybe_none, names_differ, maybe_a_key, maybe_an_alias, caught]
REFUSED += [written_after_it_was_listed, changes_a_set, sorts_what_grew, chooses_a_layer]
REFUSED += [maybe_a_result, counts_keys, unpacks_what_grew, handles_one_arm]


@pytest.mark.parametrize("function", REFUSED)
def test_what_no_model_can_hold_is_refused_at_its_line(function, tmp_path):
    with pytest.raises(ValueError, match="cannot be saved") as error:
        exported(function, tmp_path)
    path, line = re.search(r"since at (\S+):(\d+)", str(error.value)).groups()
    with open(path) as source:
        assert source.readlines()[int(line) - 1].endswith("# here\n")
    assert not list(tmp_path.iterdir())


def test_a_refusal_in_static_mode_names_its_line():
    line = maybe_none.__code__.co_firstlineno + 4
    with pytest.raises(ValueError, match=rf"to_static: .*test_control_flow.py:{line} .*None"):
        as_program(maybe_none)


def flips(x):
    return x if x.sum() > 0 else -x


def test_what_is_exempt_is_not_rewritten(tmp_path, monkeypatch):
    made = {}
    exec("def f(x): return x if x.sum() > 0 else -x", made)
    for function in (made["f"], oars.jit.not_to_static(flips)):
        with pytest.raises(ValueError, match="reads a tensor's value"):
            exported(lambda x, function=function: function(x), tmp_path)
    assert_agree(exported(flips, tmp_path), flips)
    monkeypatch.setattr(functions, "IGNORED", ignored := set())
    monkeypatch.setattr("_oars.compile.api.IGNORED", ignored)
    oars.jit.ignore_module([__import__("sys").modules[__name__]])
    with pytest.raises(ValueError, match="reads a tensor's value"):
        exported(flips, tmp_path)


def test_source_that_has_changed_is_not_used(tmp_path):
    text, made = "def f(x):\n    return x + 1\n", {}
    exec(compile(text, str(path := tmp_path / "edited.py"), "exec"), made)
    path.write_text(text.replace("+", "-"))
    assert_agree(exported(made["f"], tmp_path), made["f"])


def test_a_loop_has_operands_of_its_own(tmp_path):
    """Paddle's `while` overwrites its condition, and frees its other operands."""
    exported(nested_loops, tmp_path)
    operators = list(read_program(tmp_path / "m.json").body.walk())
    uses = Counter(value for each in operators for value in each.inputs)
    assert {uses[value] for each in operators if each.name == "while" for value in each.inputs} == {
        1
    }


def test_a_tensor_array_grows_in_a_program_that_is_not_rewritten():
    def squares(x):
        def body(i, array):
            return i + 1, oars.tensor.array_write(i * i, i, array)

        start = [oars.to_tensor(0), oars.tensor.create_array("int64")]
        i, array = oars.static.nn.while_loop(lambda i, _: i < oars.shape(x)[0], body, start)
        return oars.tensor.array_read(array, i - 1), oars.tensor.array_length(array)

    assert_agree(as_program(oars.jit.not_to_static(squares)), squares)
