"""The members that Paddle's Programs and Blocks have. A Program is its own outermost block."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Program, Value, Variable
from _oars.ops import seed
from _oars.ops.arguments import as_shape
from _oars.programs.scopes import Scope
from _oars.programs.state import accumulators, set_program_state, state_dict

__all__ = ["Program"]


def new_variable(
    program: Program, shape: Sequence[int | None], dtype: DTypeLike | None, name: str | None
) -> Variable:
    """A size of -1 or None is unknown."""
    dims = as_shape([0 if size in (None, -1) else size for size in shape])
    dims = tuple(unknown() if given in (None, -1) else size for given, size in zip(shape, dims))
    return program.variable(dims, as_dtype(dtype), name)


def list_vars(program: Program) -> list[Tensor]:
    """The Program's inputs, the results of its ops, and its state."""
    state = [*program.persistables(), *accumulators(program)]
    return [*map(Value, program.variables()), *state]


def find_var(program: Program, name: str) -> Tensor | None:
    """Values come first, so that a run which fetches those by name need not list the state.

    The latest wins, since a loaded Program's outputs keep numbers that its other values may have.
    """
    for variable in reversed(program.variables()):
        if variable.name == name:
            return Value(variable)
    return next((x for x in list_vars(program) if x.name == name), None)


class _Members(Program):
    num_blocks = 1
    _seed = 0

    @property
    def blocks(self) -> list[Program]:
        return [self]

    def block(self, index: int) -> Program:
        return self.blocks[index]

    def current_block(self) -> Program:
        return self

    def num_ops(self) -> int:
        return len(self.calls)

    def parameters_num(self) -> int:
        return len(self.all_parameters())

    def get_all_parameter_values(self) -> dict[str, Tensor]:
        return {x.name: x for x in self.all_parameters()}

    def has_var(self, name: str) -> bool:
        return find_var(self, name) is not None

    def var(self, name: str) -> Tensor:
        """The value, parameter or accumulator called `name`."""
        if (found := find_var(self, name)) is None:
            raise ValueError(f"var: the Program has nothing named {name!r}")
        return found

    def create_var(
        self, name: str | None = None, dtype: DTypeLike | None = None, shape: Sequence[int] = ()
    ) -> Value:
        """A value for `py_func` or `assign` to fill."""
        return Value(new_variable(self, shape, dtype, name))

    def set_is_test_attr(self) -> None:
        """Become what `clone(for_test=True)` gives."""
        test = self.clone(for_test=True)
        self.calls[:], self.runners = test.calls, test.runners

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return str(self)

    @property
    def random_seed(self) -> int:
        """Setting it, unless to 0, seeds the one generator that all Programs draw from."""
        return self._seed

    @random_seed.setter
    def random_seed(self, number: int) -> None:
        if number:
            seed(number)
        self._seed = number

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
        """`static.set_program_state`."""
        set_program_state(self, state_dict, scope)

    get_parameter_value_by_name = var
    list_vars = list_vars
    state_dict = state_dict


for _name, _member in vars(_Members).items():
    if not _name.startswith("__"):
        setattr(Program, _name, _member)
