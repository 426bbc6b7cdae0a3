"""From an op and the signatures of its arguments to what it will give.

One table serves every compiled function, and every place in it. So when a network meets a new size,
only its first layer of each kind has anything to work out, and that is arithmetic on Symbols.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from _oars.compile.calls import Form
from _oars.compile.inference import Check, Inferred, infer
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Device
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.symbols import Binding
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.generic import Generalised
from _oars.engine.runtime.keys import Slot, with_numbers, with_placeholders, without_sizes
from _oars.engine.runtime.placing import on_device
from _oars.engine.runtime.signatures import Signature, interned
from _oars.engine.runtime.trees import outline

Modes = tuple[DType, Device | None, bool]  # the default dtype, the place, and `checks_data`
OUTCOMES = 1 << 14  # that the table holds, before it starts anew
END = object()  # the last part of every key

# By the modes, the grad mode, the function, and then each part of its arguments in turn.
TABLE: dict[Any, Any] = {}
_routes: BoundedCache[_Route] = BoundedCache(4096)
_forms: BoundedCache[Form] = BoundedCache(8192)


class _Count:
    outcomes = 0


class Outcome:
    """A Form with its numbers and signatures. With no `form`, the op must run at once."""

    __slots__ = ("check", "dtype", "form", "numbers", "plain", "reason", "signatures")

    def __init__(
        self,
        form: Form | None,
        numbers: Sequence[Any] = (),
        signatures: Sequence[Signature] = (),
        check: Check | None = None,
        reason: str = "",
    ) -> None:
        self.form, self.numbers, self.signatures = form, numbers, signatures
        self.check, self.reason = check, reason
        # The result's signature, if it gives one new tensor and does nothing else, as most do.
        self.plain: Signature | None = None
        if form and form.memories and type(form.results) is Slot:
            self.dtype = signatures[-1].dtype
            self.plain = None if form.written or form.keys or check else signatures[-1]


def outcome_for(modes: Modes, key: Sequence[Any], arguments: Any) -> Outcome:
    """`key` has the grad mode, the function, and the parts of its `arguments`."""
    if _Count.outcomes > OUTCOMES:
        _Count.outcomes = 0
        TABLE.clear()
    found = TABLE.setdefault(modes, {})
    for part in key:
        found = found.get(part) or found.setdefault(part, {})
    if END not in found:
        _Count.outcomes += 1
        found[END] = worked_out(modes, key, arguments)
    return found[END]


def worked_out(modes: Modes, key: Sequence[Any], arguments: Any, earlier: Any = None) -> Outcome:
    """A call that takes gradients depends on the `earlier` ones too: see `infer`."""
    sizeless, sizes, given = without_sizes(key)
    route = _routes.get((modes, sizeless), lambda: _Route(modes, key[1], arguments))
    try:
        (form, inferred), binding = route.infer(sizes, given, earlier)
    except (Untraceable, Exception) as error:  # running the op raises the true error, if any
        return Outcome(None, reason=str(error))
    signatures, check = inferred.bind(binding)
    changed = [*form.written, *range(len(given), len(signatures))]
    return Outcome(
        form, sizes[: form.number_count], [interned(signatures[n]) for n in changed], check
    )


class _Route:
    """The calls that differ in their sizes and their larger numbers alone."""

    def __init__(self, modes: Modes, function: Callable[..., Any], arguments: Any) -> None:
        self._modes, self._function = modes, function
        self._grad_enabled = local.context.grad_enabled
        self._arguments = with_placeholders(arguments)
        self._inferred: Generalised[tuple[Form, Inferred]] = Generalised()

    def infer(
        self, sizes: list[Any], given: Sequence[Signature], earlier: Any
    ) -> tuple[tuple[Form, Inferred], Binding | None]:
        def make(numbers: Sequence[Any]) -> tuple[Form, Inferred]:
            rest, (_, device, checks_data) = iter(numbers), self._modes
            arguments = with_numbers(self._arguments, rest)
            signatures = [each.with_sizes(rest) for each in given]
            with switched(ran_eagerly=False), on_device(device):
                inferred = infer(self._function, arguments, signatures, checks_data, earlier)
            return self._form(given, inferred), inferred

        return (make(sizes), None) if earlier else self._inferred.get(sizes, make)

    def _form(self, given: Sequence[Signature], inferred: Inferred) -> Form:
        form = Form(
            self._function,
            self._arguments,
            self._grad_enabled,
            inferred.results,
            tuple(each.kind for each in given),
            tuple(each.kind for each in inferred.signatures),
            tuple(n for n, each in enumerate(given) if each.is_frozen),
            tuple(inferred.memories),
            inferred.written,
            inferred.keys,
        )
        return _forms.get(outline(list(vars(form).values()), Tensor, []), lambda: form)
