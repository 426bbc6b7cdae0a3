import sys
from unittest import mock

import numpy as np
import pytest

import oars
from oars import callbacks, nn

POINTS = np.random.default_rng(0).normal(size=(20, 2)).astype("float32")


class Sides(oars.io.Dataset):
    def __getitem__(self, index):
        return POINTS[index], np.int64(POINTS[index, 0] > 0)

    def __len__(self):
        return len(POINTS)


class Events(callbacks.Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_end(self, step, logs=None):
        self.seen.append((step, logs["batch_size"]))

    def on_eval_end(self, logs=None):
        self.seen.append("eval")


def prepared(rate=0.3, outputs=2, optimizer=oars.optimizer.Adam):
    oars.seed(0)
    with oars.utils.unique_name.guard():
        model = oars.Model(nn.Linear(2, outputs))
        model.prepare(
            optimizer(rate, parameters=model.parameters()),
            nn.CrossEntropyLoss(),
            oars.metric.Accuracy(),
        )
    return model


def weights(model):
    return model.network.weight.numpy()


@pytest.mark.parametrize("static", [False, True])
def test_it_learns_evaluates_and_predicts(static):
    if static:
        oars.enable_static()
    model = prepared()
    model.fit(Sides(), batch_size=8, epochs=15, verbose=0)
    assert model.evaluate(Sides(), 8, verbose=0) == {"loss": [pytest.approx(0, abs=0.2)], "acc": 1}
    (batches,) = model.predict(Sides(), 8, verbose=0)
    assert [len(each) for each in batches] == [8, 8, 4]
    (stacked,) = model.predict(Sides(), 8, stack_outputs=True, verbose=0)
    assert (stacked.argmax(1) == (POINTS[:, 0] > 0)).all()


def test_num_iters_counts_training_batches_across_epochs():
    model, events = prepared(), Events()
    model.fit(Sides(), Sides(), [8, 20], eval_freq=2, verbose=0, callbacks=events, num_iters=7)
    epoch = [(0, 8), (1, 8), (2, 4)]
    assert events.seen == [*epoch, "eval", *epoch, (0, 8), "eval"]


def test_accumulated_gradients_are_applied_at_the_end_of_a_stream():
    whole, parts = (prepared(rate, optimizer=oars.optimizer.SGD) for rate in (0.2, 0.1))
    whole.fit(Sides(), batch_size=20, verbose=0)
    stream = iter(oars.io.DataLoader(Sides(), batch_size=10))
    parts.fit((batch for batch in stream), accumulate_grad_batches=3, verbose=0)
    np.testing.assert_allclose(weights(parts), weights(whole), rtol=1e-5)


def test_batch_methods():
    model, labels = prepared(), (POINTS[:, :1] > 0).astype("int64")
    before = model.eval_batch([POINTS], [labels])
    assert model.train_batch(POINTS, labels) == before
    assert model.eval_batch(POINTS, labels)[0][0] < before[0][0]
    with pytest.raises(RuntimeError, match="call prepare"):
        oars.Model(model.network).train_batch(POINTS, labels)


def test_a_checkpoint_resumes_exactly(tmp_path):
    straight, resumed = prepared(), prepared()
    options = {"batch_size": 8, "shuffle": False, "verbose": 0}
    straight.fit(Sides(), epochs=3, save_dir=tmp_path / "run.1", save_freq=2, **options)
    assert {each.stem for each in (tmp_path / "run.1").iterdir()} == {"0", "2", "final"}
    resumed.load(tmp_path / "run.1" / "0.pdparams")
    resumed.fit(Sides(), epochs=2, **options)
    np.testing.assert_array_equal(weights(resumed), weights(straight))


def test_a_checkpoint_that_does_not_fit(tmp_path):
    prepared(outputs=3).save(tmp_path / "v1.5")
    model = prepared()
    with pytest.raises(ValueError, match=r"another shape for, \['weight', 'bias'\]"):
        model.load(tmp_path / "v1.5")
    with pytest.warns(UserWarning, match="skipped"):
        model.load(tmp_path / "v1.5", skip_mismatch=True)
    np.testing.assert_array_equal(weights(model), weights(prepared()))


@pytest.mark.parametrize(("hooks", "steps"), [(None, 6), (callbacks.LRScheduler(False, True), 2)])
def test_the_schedule_is_stepped(hooks, steps):
    schedule = oars.optimizer.lr.ExponentialDecay(1.0, 0.5)
    prepared(schedule).fit(Sides(), batch_size=8, epochs=2, verbose=0, callbacks=hooks)
    assert schedule() == 0.5**steps


@pytest.mark.parametrize(("patience", "evaluations"), [(0, 2), (3, 4)])
def test_early_stopping(tmp_path, patience, evaluations):
    events, stopper = Events(), callbacks.EarlyStopping("acc", patience=patience)
    prepared(0.0).fit(Sides(), Sides(), 20, 9, save_dir=tmp_path, callbacks=[events, stopper])
    assert events.seen.count("eval") == evaluations
    assert (tmp_path / "best_model.pdparams").exists()


def test_reduce_on_plateau():
    reducer, rates = callbacks.ReduceLROnPlateau(factor=0.5, patience=1, cooldown=2, min_lr=0.2), []
    reducer.set_model(model := prepared(1.0))
    for loss in [3, 2, 2, 2, 2, 1, 1, 1, 1]:
        reducer.on_eval_end({"loss": [loss]})
        rates.append(model._optimizer.get_lr())
    assert rates == [1, 1, 0.5, 0.5, 0.25, 0.25, 0.2, 0.2, 0.2]


def test_progress(capsys):
    prepared().fit(Sides(), Sides(), [8, 20], log_freq=2)
    starts = [line.partition(" - loss: ")[0] for line in capsys.readouterr().out.splitlines()]
    assert starts == ["Epoch 1/1 - step 2/3", "Epoch 1/1 - step 3/3", "Eval - step 1/1"]
    prepared().evaluate(Sides(), 8, verbose=1)
    bar = capsys.readouterr().out
    assert "3/3" in bar
    assert "acc: " in bar


def scalars_in(folder):
    """What VisualDL's own reader finds: each tag's steps and values."""
    found = {}
    for file in folder.glob("vdlrecords*"):
        reader = pytest.importorskip("visualdl").LogReader(file_path=str(file))
        for tag in reader.get_tags()["scalar"]:
            found[tag] = {each.id: each.value for each in reader.get_data("scalar", tag)}
    return found


def test_visualdl(tmp_path, monkeypatch):
    pytest.importorskip("visualdl")
    model, hook = prepared(), callbacks.VisualDL(str(tmp_path / "fit"))
    model.fit(Sides(), Sides(), 8, epochs=2, verbose=0, callbacks=hook)
    written = scalars_in(tmp_path / "fit")
    steps = {"train": [1, 2, 3, 4, 5, 6], "eval": [0, 1]}
    assert {tag: list(values) for tag, values in written.items()} == {
        f"{mode}/{name}": steps[mode] for mode in steps for name in ("loss", "acc")
    }
    hook = callbacks.VisualDL(str(tmp_path / "evaluate"))
    logs = model.evaluate(Sides(), 20, verbose=0, callbacks=hook)
    assert written["eval/acc"][1] == pytest.approx(logs["acc"])
    assert scalars_in(tmp_path / "evaluate")["eval/loss"] == {0: pytest.approx(logs["loss"][0])}
    monkeypatch.setenv("PADDLE_TRAINER_ID", "1")
    model.evaluate(Sides(), 20, verbose=0, callbacks=callbacks.VisualDL(str(tmp_path / "second")))
    assert not (tmp_path / "second").exists()


def test_wandb(monkeypatch):
    wandb = mock.Mock(run=None)
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    model = prepared()
    model.fit(Sides(), Sides(), 20, verbose=0, callbacks=callbacks.WandbCallback("digits"))
    accuracy = model.evaluate(Sides(), 20, verbose=0)["acc"]
    assert wandb.init.return_value.log.call_args.args[0]["eval/acc"] == accuracy
