"""Random Python programs give the same results eagerly and compiled, at sizes that change."""

import os
import random

import numpy as np
import pytest

import oars

COUNT = int(os.environ.get("OARS_RANDOM_PROGRAMS", 24))

# Each is a statement over the tensors a, b and c, of n rows and 4 columns; and a State, s.
PURE = """
{0} = {1} * {2} + {k}
{0} = ({1} - {2}).tanh() * s.rate
{0} = F.softmax({1}, {axis}) + {2}.mean({axis}, keepdim=True)
{0} = ({1} @ s.weight).sin()
{0} = {1}.t().t()
{0} = {1}.reshape([-1]).reshape([{1}.shape[0], 4])
{0} = {1}.flip({axis}) / len({2})
{0} = oars.concat([{1}[1:], {2}[:1]])
{0} = {1}.detach()
{0} = {1}[s.picks(len({1}))]
{0} = {1} * 1; {0}[:, 1] = {2}[:, 2] * 2
{0} = {1} + 0; {0}[1:].scale_(0.5)
{0} = {1} * 2; v = {0}[0]; {0}.add_({2}); {1} = {1} + v
with oars.no_grad(): {0} = {1} * {2}
with oars.no_grad(): s.total.add_({1}.sum())
{0} = {1} + s.total.tanh()
{0} = F.dropout({1}, 0.5)
{0} = {1} * 1; {0}.stop_gradient = True
for _ in range({1}.shape[0] % 3): {0} = {0} * 0.5 + {1}
if {1}.sum() > 0.1: {0} = -{1}
s.log.append(round({1}.max().item(), 2))
s.kept.append({1})
{0} = {1} * 1; {0}.stop_gradient or {0}.register_hook(lambda g: g * 2)
{0} = Doubled.apply({1})
{0} = {1} * 1; {0}.stop_gradient or s.kept.append(oars.grad(({0} * {0}).sum(), {0})[0])
try: {0} = {1}[oars.to_tensor([0, 5])].sum() + {2}\\nexcept IndexError: s.log.append("index")
try: {0} = {1} + {2}[:5]\\nexcept ValueError: s.log.append("shape")
""".strip().splitlines()
EFFECTS = ["s.rate *= 0.9", "{0} = {1} + random.random()", "s.log.append(len(s.log))"]


class Doubled(oars.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x + 1

    @staticmethod
    def backward(ctx, grad):
        return grad * 2


class State:
    def __init__(self):
        self.weight = oars.to_tensor(np.eye(4) + 0.25, "float64", stop_gradient=False)
        self.total, self.rate, self.log, self.kept = oars.zeros([], "float64"), 0.5, [], []

    def picks(self, count):
        return oars.arange(count - 1, -1, -1)


def program(seed, statements):
    rng = random.Random(seed)
    lines = [
        rng.choice(statements).format(*rng.sample("abc", 3), k=rng.random(), axis=rng.randrange(2))
        for _ in range(rng.randrange(3, 12))
    ]
    body = "\n".join([*lines, "return a, b, c"]).replace("\\n", "\n").replace("\n", "\n    ")
    return f"def function(a, b, c, s):\n    {body}"


def observed(source, compile):
    exec(source, namespace := globals() | {"F": oars.nn.functional})
    function, state, seen = compile(namespace["function"]), State(), []
    oars.seed(0), random.seed(0)
    for call, rows in enumerate((3, 3, 5, 6, 7, 1, 9, 6)):
        values = np.random.default_rng(call).normal(size=(3, rows, 4))
        inputs = [oars.to_tensor(each, stop_gradient=n == 2) for n, each in enumerate(values)]
        results = [*function(*inputs, state), *state.kept]
        seen += [(x.numpy(), x.stop_gradient, x.strides[0] * (rows > 1)) for x in results]
        flowing = [x for x in results if not x.stop_gradient]
        if flowing:
            # The gradients of results too, which others may have been computed from.
            asked = [inputs[0], inputs[1], state.weight, *{id(x): x for x in flowing}.values()]
            slopes = oars.grad(sum(x.cos().sum() for x in flowing), asked, allow_unused=True)
            seen += [
                (np.zeros(x.shape) if g is None else g.numpy(),) for x, g in zip(asked, slopes)
            ]
        seen += [(state.total.numpy(), [*state.log])]
        state.kept.clear(), state.log.clear()
    return seen


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("seed", range(COUNT))
def test_compiled_programs_agree_with_eager_ones(seed, full_graph):
    # With full_graph, an index out of range is not caught at its line.
    statements = [x for x in PURE if "except" not in x] if full_graph else PURE + EFFECTS
    source = program(seed, statements)
    eager = observed(source, lambda function: function)
    compiled = observed(source, oars.jit.to_static(full_graph=full_graph))
    assert len(eager) == len(compiled), source
    for (want, *facts), (got, *found) in zip(eager, compiled):
        np.testing.assert_allclose(got, want, 1e-9, 1e-11, err_msg=source)
        assert found == facts, source
