"""On plain values, a rewritten function does what the original does."""

import contextlib
import functools
import traceback

import pytest

from _oars.rewriting import runtime
from _oars.rewriting.functions import is_rewritten, rewritten

CASES = []
COUNTER = 0


def case(function):
    CASES.append(function)
    return function


@case
def jumps(n):
    log = []
    for i in range(5):
        for j in range(i):
            if j == n:
                break
            if (i + j) % 2:
                continue
            log.append((i, j))
        else:
            if i == n + 1:
                break
            log.append("ran out")
        while i:
            i -= 1
            if i == 2 and n == 1:
                return log, "early"
    return log


@case
def handlers(n):
    log = []
    for i in range(3):
        try:
            if i == n:
                continue
            with contextlib.suppress(KeyError):
                if i == 2:
                    return log
                log.append({}[i])
            log.append(1 // (i - 1))
        except ZeroDivisionError as error:
            if n:
                raise
            log.append(repr(error))
        else:
            log.append("else")
        finally:
            for j in range(3):
                if j == 2:
                    break
                log.append(j)
    return log, "end"


@case
def a_return_that_fails(n):
    try:
        try:
            if n:
                return "first"
        finally:
            int("x")
    except ValueError:
        pass
    return "second"


@case
def a_return_in_finally(n):
    try:
        return divmod(1, n)
    finally:
        if not n:
            return "swallowed"  # noqa: B012


@case
def variables(n, *rest, key=3, **others):
    global COUNTER
    COUNTER, total = 0, 0
    doubled: int = n * 2

    def add(step=doubled):
        nonlocal total
        if step:
            total += step + key

    for i in range(n):
        import math as maths

        COUNTER += maths.factorial(i)
        add()
    if n > 1:
        late = [i * total for i in range(n) if i or (seen := i) == 0]
        del doubled
        return late, seen, sorted(locals()), eval("total + COUNTER")
    return [f() for f in [lambda: total, lambda: rest, lambda: others]]


@case
def unbound(n):
    if n:
        value = 1
    return value


@case
def expressions(n):
    log = []

    def seen(value):
        log.append(value)
        return value

    results = [seen(n) and seen("b") or seen([]), seen(0) < seen(n) < seen(2) != seen(3), not n]  # noqa: RUF021
    results += [seen(1) if n else seen(2), n in (1, 2), n not in {0: 1}, n is None, f"{n:>{3}}"]
    if (m := n - 1) and (k := m * 2):
        results.append(k)
    items = [3, 1, 2]
    items[n:], items[0] = [9], "%s" % n  # noqa: UP031
    del items[-1]
    return results, log, items, max(items, default=None, key=str), list(zip(items, reversed(log)))


@case
def generators(n):
    def evens():
        for i in range(6):
            if i % 2 == 0:
                yield i

    source = evens()
    for i in source:
        if i >= n:
            break
    match n:
        case 0:
            return "none"
        case int(k) if k > 1:
            i += k
    return i, list(source), next(x for x in (1, 2) if x > n - 1)


@case
def recursive(n):
    return 1 if n < 1 else n * recursive(n - 1)


@case
def asserts(n):
    assert n, "zero"


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return "logged", function(*args) if args[-1] else None

    return wrapper


class Base:
    def value(self, n):
        return n + 1


class Derived(Base):
    __step = 10

    @logged
    def value(self, n):
        __local = self.__step
        for _ in range(n):
            __local += super().value(n) + Derived.__step
        return __local, __class__.__name__


case(Derived().value)
case((lambda n: n and "first", lambda n: n or (lambda: "second")())[1])


def outcome(call):
    try:
        return call()
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return isinstance(error, NameError) or type(error), frame.name, frame.line


@pytest.mark.parametrize("function", CASES, ids=lambda each: each.__name__)
def test_results_and_errors_are_pythons(function):
    assert is_rewritten(rewritten(getattr(function, "__func__", function), runtime).__code__)
    for n in range(3):
        got = outcome(functools.partial(runtime.call_rewritten, function, (n,), {}))
        assert got == outcome(functools.partial(function, n))
