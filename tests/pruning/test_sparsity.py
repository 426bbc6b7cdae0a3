import itertools

import numpy as np
import pytest
from oars.incubate import asp

import oars
from oars import nn, static

MATRIX = np.random.default_rng(0).normal(size=(7, 10))


def test_the_smallest_of_each_group_go():
    assert asp.get_mask_1d(np.array([[1, -5, 3, 2, 9, 8, 7]]), 2, 4).tolist() == [
        [0, 1, 1, 0, 1, 1, 0]
    ]


@pytest.mark.parametrize("algo", asp.MaskAlgo)
def test_each_mask_passes_its_check(algo):
    check = asp.CheckMethod.get_checking_method(algo)
    assert asp.check_sparsity(MATRIX * asp.create_mask(MATRIX, algo), check)
    assert not asp.check_sparsity(MATRIX, check)


def test_the_best_mask_keeps_the_largest_magnitudes():
    block = MATRIX[:4, :4]
    rows = set(itertools.permutations([0, 0, 1, 1]))
    masks = [x for x in map(np.array, itertools.product(rows, repeat=4)) if (x.sum(0) == 2).all()]
    best = max(masks, key=lambda mask: abs(block * mask).sum())
    np.testing.assert_array_equal(asp.get_mask_2d_best(block, 2, 4), best)


def test_weights_stay_pruned_in_training_and_after_resuming():
    model = nn.Sequential(nn.Linear(8, 4), nn.Linear(4, 4))
    optimizer = asp.decorate(oars.optimizer.Momentum(0.1, parameters=model.parameters()))
    asp.set_excluded_layers([model[1].full_name()])
    masks = asp.prune_model(model)
    asp.reset_excluded_layers()
    state = optimizer.state_dict()
    del model[0].weight.asp_mask
    optimizer.set_state_dict(state)
    model(oars.ones([1, 8])).sum().backward()
    optimizer.step()
    assert list(masks) == [model[0].weight.name]
    np.testing.assert_array_equal(model[0].weight != 0, masks[model[0].weight.name])
    assert [asp.calculate_density(each.weight) for each in model] == [0.5, 1]


def test_a_program_keeps_its_weights_pruned():
    oars.enable_static()
    try:
        with static.program_guard(program := static.Program(), static.Program()):
            layer = nn.Linear(8, 4)
            asp.decorate(oars.optimizer.SGD(0.1)).minimize(layer(static.data("x", [8])).sum())
        asp.prune_model(program)
        static.Executor().run(program, {"x": np.ones(8, np.float32)})
    finally:
        oars.disable_static()
    assert layer.bias.tolist() == pytest.approx([-0.1] * 4)
    assert asp.check_sparsity(layer.weight.numpy().T)
