import numpy as np
import pytest

import oars
from oars import amp, nn, static


def unit():
    """A layer whose weight is 1, and whose loss has the input for a gradient."""
    with oars.utils.unique_name.guard():
        return nn.Linear(1, 1, nn.initializer.Constant(1.0), False)


def loss_of(layer, value, **options):
    with amp.auto_cast(**options):
        return layer(oars.full([1, 1], value)).astype("float32").sum()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_decorate_spares_norms_and_excluded_layers(dtype):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1D(2), nn.LayerNorm(2), nn.Linear(2, 2))
    amp.decorate(model, level="O2", dtype=dtype, excluded_layers=[model[3]], save_dtype="float32")
    norm = "float32" if dtype == "float16" else dtype
    assert [each.weight.dtype.label for each in model] == [dtype, "float32", norm, "float32"]
    assert {each.dtype for each in model.state_dict().values()} == {oars.float32}


@pytest.mark.parametrize(("master_weight", "expected"), [(None, 1 - 2**-7), (False, 1)])
def test_master_weights_keep_steps_that_would_round_away(master_weight, expected):
    optimizer = oars.optimizer.SGD(2**-10, (layer := unit()).parameters())
    amp.decorate(layer, optimizer, "O2", "bfloat16", master_weight)
    for _ in range(8):
        loss_of(layer, 1, level="O2", dtype="bfloat16").backward()
        optimizer.step()
        optimizer.clear_grad()
    assert layer.weight.item() == expected


def test_a_master_gradient_adds_up_in_float32():
    optimizer = oars.optimizer.SGD(1, (layer := unit()).parameters())
    amp.decorate(layer, optimizer, "O2", "bfloat16", master_grad=True)
    for _ in range(2):
        optimizer.clear_grad()
        for value in (1, 2**-12):
            loss_of(layer, value, level="O2", dtype="bfloat16").backward()
        assert layer.weight.grad.item() == 1 + 2**-12
        optimizer.step()
    assert optimizer.state_dict()["master_weights"][layer.weight.name].item() == -1 - 2**-11


@pytest.mark.parametrize("saved_at", ["O1", "O2"])
@pytest.mark.parametrize("decorates_first", [True, False])
def test_training_resumes_with_or_without_saved_masters(saved_at, decorates_first, tmp_path):
    def step(layer, optimizer):
        loss_of(layer, 1).backward()
        optimizer.step()
        optimizer.clear_grad()

    first = oars.optimizer.Momentum(0.1, 0.5, (layer := unit()).parameters())
    step(*amp.decorate(layer, first, saved_at))
    oars.save(first.state_dict(), path := str(tmp_path / "state.pdopt"))
    second = oars.optimizer.Momentum(0.1, 0.5, (resumed := unit()).parameters())
    amp.decorate(resumed, second, "O2" if decorates_first else "O1")
    second.set_state_dict(oars.load(path))
    resumed.set_state_dict(layer.state_dict())
    step(*amp.decorate(resumed, second, "O2"))
    state = second.state_dict()
    (master,) = state.pop("master_weights").values()
    assert master.item() == pytest.approx(0.75, abs=1e-6 if saved_at == "O2" else 2e-4)
    assert list(state) == [f"{layer.weight.name}_fp32_master_0_velocity_0"]


@pytest.mark.parametrize("finish", ["step", "minimize"])
def test_the_scaler_skips_overflows_and_adjusts_its_scale(finish, path):
    optimizer = oars.optimizer.SGD(1, (layer := unit()).parameters())
    scaler, seen = amp.GradScaler(init_loss_scaling=2.0**16, incr_every_n_steps=2), []
    for _ in range(4):
        scaler.scale(loss := loss_of(layer, 0.25)).backward()
        if finish == "step":
            scaler.step(optimizer)
            scaler.update()
        else:
            scaler.minimize(optimizer, loss)
        optimizer.clear_grad()
        seen.append((layer.weight.item(), scaler.state_dict()["scale"][0]))
    assert seen == [(1, 2**15), (0.75, 2**15), (0.5, 2**16), (0.5, 2**15)]


def test_each_optimizer_is_unscaled_once_and_skipped_by_itself():
    layers, scaler = [unit(), unit()], amp.GradScaler(init_loss_scaling=4)
    optimizers = [oars.optimizer.SGD(1, [{"params": each.parameters()}]) for each in layers]
    scaler.scale(loss_of(layers[0], np.inf) + loss_of(layers[1], 0.5)).backward()
    for optimizer in optimizers:
        scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="unscale_"):
        scaler.unscale_(optimizers[1])
    for optimizer in optimizers:
        scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="step"):
        scaler.step(optimizers[1])
    scaler.update()
    assert [each.weight.item() for each in layers] == [1, 0.5]
    assert scaler.state_dict()["scale"] == 2


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_large_gradients_are_unscaled_and_checked_to_their_ends(dtype):
    weights = [oars.create_parameter(shape, dtype) for shape in ([301, 257], [5], [])]
    optimizer = oars.optimizer.SGD(0.0, weights)
    scaler = amp.GradScaler(init_loss_scaling=4, use_dynamic_loss_scaling=False)
    for last in (8, np.nan):
        for each in weights:
            each.grad = oars.full_like(each, 8)
        weights[0].grad[-1, -1] = last
        scaler.step(optimizer)
        assert scaler._cache_found_inf == (last != 8)
        assert all((each.grad[~each.grad.isnan()] == 2).all() for each in weights)


def test_a_sparse_gradient_is_unscaled():
    table = nn.Embedding(3, 1, sparse=True, weight_attr=nn.initializer.Constant(0.0))
    optimizer, scaler = oars.optimizer.SGD(1, table.parameters()), amp.GradScaler()
    with amp.auto_cast():
        loss = table(oars.to_tensor([1, 1])).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert table.weight.flatten().tolist() == [0, -2, 0]


def test_the_scaler_turns_itself_off_for_bfloat16():
    scaler, loss = amp.GradScaler(), loss_of(unit(), 1, dtype="bfloat16")
    with pytest.warns(UserWarning, match="bfloat16"):
        assert scaler.scale(loss) is loss
    assert not scaler.is_enable() and scaler.state_dict() == {}


def test_the_scaler_resumes():
    saved, scaler = amp.GradScaler(init_loss_scaling=8, decr_ratio=0.25), amp.GradScaler()
    saved.set_incr_ratio(new_incr_ratio=3.0)
    scaler.load_state_dict(saved.state_dict())
    scaler.load_state_dict({})
    assert scaler.state_dict() == saved.state_dict()
    assert (scaler.get_init_loss_scaling(), scaler.get_incr_ratio()) == (8, 3)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_model_trains_in_half_precision(level, tmp_path):
    model, x = oars.Model(layer := unit()), np.full([1, 1], 1 + 2**-12, "float32")
    optimizer = oars.optimizer.SGD(0.25, layer.parameters())
    model.prepare(optimizer, nn.L1Loss(), amp_configs={"level": level, "init_loss_scaling": 8})
    assert model.train_batch(x, 0 * x) == [1]
    assert model.predict_batch(x)[0].item() == (0.75 if level == "O2" else 0.75 * x.item())
    model.save(tmp_path / "model")
    model.save(tmp_path / "served", training=False)
    assert oars.load(str(tmp_path / "model.pdscaler"))["scale"] == 8
    served = oars.jit.load(str(tmp_path / "served"))(oars.to_tensor(x))
    assert served.item() == model.predict_batch(x)[0].item()


def test_a_model_trains_on_from_the_weights_that_it_loads(tmp_path):
    model, x = oars.Model(layer := unit()), np.ones([1, 1], "float32")
    model.save(tmp_path / "start")
    optimizer = oars.optimizer.SGD(0.25, layer.parameters())
    model.prepare(optimizer, nn.L1Loss(), amp_configs={"level": "O2", "init_loss_scaling": 8})
    for _ in range(2):
        model.load(tmp_path / "start")
        model.train_batch(x, 0 * x)
        assert layer.weight.item() == 0.75


@pytest.mark.parametrize("way", ["auto_cast", "decorate"])
def test_a_program_is_cast_and_scaled(way):
    oars.enable_static()
    with static.program_guard(program := static.Program(), static.Program()):
        with amp.auto_cast(way == "auto_cast"):
            y = (layer := unit())(static.data("x", [None, 1]))
            loss, optimizer = y.sum(), oars.optimizer.SGD(1)
        if way == "auto_cast":
            (scaler := amp.GradScaler()).minimize(optimizer, scaler.scale(loss))
        else:
            static.amp.decorate(optimizer).minimize(loss)
    weights = []
    for _ in range(3):
        feed = {"x": np.full([1, 1], 0.25, "float32")}
        assert static.Executor().run(program, feed, [y])[0].dtype == np.float16
        weights.append(layer.weight.item())
    assert weights == [1, 0.75, 0.5]


def test_a_program_keeps_float32_outside_its_guards():
    oars.enable_static()
    with static.program_guard(program := static.Program(), static.Program()):
        with static.amp.fp16_guard():
            inside = unit()(static.data("x", [1, 1]))
        outside = unit()(inside)
        static.amp.decorate(oars.optimizer.SGD(1), use_pure_fp16=True).minimize(outside.sum())
    found = static.Executor().run(program, {"x": np.ones([1, 1], "float32")}, [inside, outside])
    assert [each.dtype for each in found] == [np.float16, np.float32]
