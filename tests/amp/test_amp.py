import pytest

import oars

pytestmark = pytest.mark.filterwarnings("ignore:.*no effect in oars")


def trained(with_amp, level, dtype, finish):
    oars.seed(1)
    layer = oars.nn.Linear(2, 1)
    optimizer = oars.optimizer.SGD(0.1, parameters=layer.parameters())
    if not with_amp:
        layer(oars.ones([1, 2])).sum().backward()
        optimizer.step()
        return layer.weight.tolist()
    layer, optimizer = oars.amp.decorate(layer, optimizer, level, dtype)
    scaler = oars.amp.GradScaler()
    with oars.amp.auto_cast(level=level, dtype=dtype):
        loss = scaler.scale(layer(oars.ones([1, 2])).sum())
    loss.backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer) if finish == "step" else scaler.minimize(optimizer, loss)
    scaler.update()
    return layer.weight.tolist()


@pytest.mark.parametrize("options", [("O1", "float16", "step"), ("O2", "bfloat16", "minimize")])
def test_a_mixed_precision_loop_trains_as_a_plain_one(options):
    assert trained(True, *options) == trained(False, *options)


def test_the_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="no effect") as caught, oars.autocast("cpu"):
        assert not oars.is_autocast_enabled() and not oars.amp.GradScaler().is_enable()
    assert [each.filename for each in caught] == [__file__] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"level": "O3"},
        {"dtype": "float32"},
        {"custom_white_list": ["a"], "custom_black_list": ["a"]},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="auto_cast"), oars.amp.auto_cast(**options):
        pass


def test_the_scaler_keeps_its_settings():
    scaler = oars.amp.GradScaler(decr_ratio=0.25)
    scaler.set_incr_ratio(new_incr_ratio=3.0)
    assert (scaler.get_incr_ratio(), scaler.get_decr_ratio()) == (3.0, 0.25)
