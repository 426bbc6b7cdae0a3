"""The operators of `paddle._C_ops` that update one parameter in place, by the optimizers' rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor, from_array
from _oars.optimizers.adam import AdamW, Lamb
from _oars.optimizers.regularizers import L2Decay
from _oars.optimizers.running import update
from _oars.optimizers.sgd import SGD, Momentum
from _oars.optimizers.update import MASTER, Member, Recipe, Rule

Optional = Tensor | None


def _step(
    rule: Rule,
    param: Tensor,
    grad: Tensor,
    state: Mapping[str, Optional],
    settings: Mapping[str, Any],
    rate: Any,
    decay: float = 0.0,
    l2: float = 0.0,
    **switches: bool,
) -> None:
    given = {name: value for name, value in state.items() if value is not None}
    member = Member(L2Decay.slope if l2 else None, False, tuple(given))
    recipe = Recipe(rule, tuple(settings), tuple(switches.items()), None, 0, (member,))
    numbers = np.array([float(each) for each in (*settings.values(), rate, decay, l2)])
    update(recipe, [from_array(numbers), grad, param, *given.values()])


def _powers(beta1_pow: Tensor, beta2_pow: Tensor, frozen: bool = False) -> dict[str, Tensor]:
    """As zero-dim views or, if the caller advances them itself, as copies."""
    views = (prims.reshape(each, dims=()) for each in (beta1_pow, beta2_pow))
    return dict(
        zip(("beta1_pow_acc", "beta2_pow_acc"), map(prims.copy, views) if frozen else views)
    )


def sgd_(
    param: Tensor, learning_rate: Tensor, grad: Tensor, master: Optional, multi_precision: bool
) -> tuple[Optional, ...]:
    _step(SGD._rule, param, grad, {MASTER: master if multi_precision else None}, {}, learning_rate)
    return param, master


def momentum_(
    param: Tensor,
    grad: Tensor,
    velocity: Tensor,
    learning_rate: Tensor,
    master: Optional,
    mu: float,
    use_nesterov: bool,
    regularization_method: str,
    regularization_coeff: float,
    multi_precision: bool,
    rescale_grad: float,
) -> tuple[Optional, ...]:
    state = {"velocity": velocity, MASTER: master if multi_precision else None}
    settings = {"momentum": mu, "rescale_grad": rescale_grad}
    l2 = regularization_coeff if regularization_method == "l2_decay" else 0.0
    _step(
        Momentum._rule,
        param,
        grad,
        state,
        settings,
        learning_rate,
        0,
        l2,
        use_nesterov=use_nesterov,
    )
    return param, velocity, master


def adamw_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Optional,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master: Optional,
    skip_update: Optional,
    beta1: float,
    beta2: float,
    epsilon: float,
    lr_ratio: float,
    coeff: float,
    with_decay: bool,
    lazy_mode: bool,
    min_row_size_to_use_multithread: int,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> tuple[Optional, ...]:
    state = {
        "moment1": moment1,
        "moment2": moment2,
        "moment2_max": moment2_max if amsgrad else None,
        **_powers(beta1_pow, beta2_pow, use_global_beta_pow),
        MASTER: master if multi_precision else None,
    }
    if not skip_update:
        settings = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        rate = float(learning_rate) * lr_ratio
        _step(AdamW._rule, param, grad, state, settings, rate, coeff if with_decay else 0.0)
    return param, moment1, moment2, moment2_max, beta1_pow, beta2_pow, master


def adam_(*args: Any) -> tuple[Optional, ...]:
    """The arguments of `adamw_`, without `lr_ratio`, `coeff` and `with_decay`."""
    if len(args) != 18:
        raise TypeError(f"adam_: expected 18 arguments, got {len(args)}")
    padded: list[Any] = [*args[:13], 1.0, 0.0, False, *args[13:]]
    return adamw_(*padded)


def lamb_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master: Optional,
    skip_update: Optional,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    always_adapt: bool,
    multi_precision: bool,
) -> tuple[Optional, ...]:
    state = {
        "moment1": moment1,
        "moment2": moment2,
        **_powers(beta1_pow, beta2_pow),
        MASTER: master if multi_precision else None,
    }
    if not skip_update:
        settings = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        _step(
            Lamb._rule,
            param,
            grad,
            state,
            settings,
            learning_rate,
            weight_decay,
            always_adapt=always_adapt,
        )
    return param, moment1, moment2, beta1_pow, beta2_pow, master
