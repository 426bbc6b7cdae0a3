"""Simplifying an unknown size must never change its value."""

import operator
import random

from _oars.engine.core.dim import ANY, Dim, broadcast_size, largest, smallest, unknown

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def value(number, values):
    if not isinstance(number, Dim):
        return number
    if number.function is None:
        return values[number]
    return number.function(*(value(each, values) for each in number.operands))


def test_random_expressions_keep_their_values_and_bounds():
    rng = random.Random(0)
    for _ in range(1500):
        values = {unknown(): rng.randrange(7), unknown(): rng.randrange(7)}
        values[Dim(bounds=ANY)] = rng.randrange(-6, 7)
        pairs = [*values.items(), *((n, n) for n in rng.sample(range(-3, 7), 2))]
        for _ in range(8):
            function = rng.choice([*ARITHMETIC * 3, largest, smallest, *COMPARISONS])
            (a, m), (b, n) = rng.choices(pairs, k=2)
            if n or function not in (operator.floordiv, operator.mod):
                made, wanted = function(a, b), function(m, n)
                assert value(made, values) == wanted
                assert not isinstance(made, Dim) or made.bounds[0] <= wanted <= made.bounds[1]
                pairs.append((made, wanted))


def test_equal_expressions_are_one_object():
    n, m = unknown(), unknown()
    assert (n + 1) * (m - 1) is n * m + m - n - 1
    assert (n * m * 6) // (2 * n) is 3 * m
    assert ((n + 2 - 3) // 1 + 1, (4 * n + 3) % 2, (2 * n + 1) // 2 - n) == (n, 1, 0)
    assert broadcast_size(broadcast_size(n, m), 1, n) is broadcast_size(m, n)


def test_answers_settle_other_conditions():
    n = unknown()
    assert (n > 1).given({n == 0: False, n == 1: False}) is True
    assert (n + 1 == 3).given({n < 2: True}) is False
    assert (n == 5).given({n > 2: True}) is None
