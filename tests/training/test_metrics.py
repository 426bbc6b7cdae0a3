import numpy as np
import pytest
from sklearn import metrics as reference

import oars
from oars import metric

RNG = np.random.default_rng(0)
SCORES, CLASSES = RNG.random((60, 5)), RNG.integers(0, 5, 60)
CHANCES = RNG.integers(0, 20, 60) / 20 + 0.01  # with ties
LABELS = (RNG.random(60) < CHANCES).astype("int64")
BOTH = np.stack([1 - CHANCES, CHANCES], 1)


@pytest.mark.parametrize("labels", [CLASSES, CLASSES[:, None], np.eye(5)[CLASSES]])
def test_accuracy_over_uneven_batches(labels):
    accuracy = metric.Accuracy((1, 3))
    for part in (slice(7), slice(7, None)):
        accuracy.update(
            accuracy.compute(oars.to_tensor(SCORES[part]), oars.to_tensor(labels[part]))
        )
    assert accuracy.name() == ["acc_top1", "acc_top3"]
    wanted = [reference.top_k_accuracy_score(CLASSES, SCORES, k=k) for k in (1, 3)]
    assert accuracy.accumulate() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("measure", "preds", "wanted"),
    [
        (metric.Precision(), CHANCES[:, None], reference.precision_score(LABELS, CHANCES > 0.5)),
        (metric.Recall(), CHANCES, reference.recall_score(LABELS, CHANCES > 0.5)),
        (metric.Auc(), BOTH, reference.roc_auc_score(LABELS, CHANCES)),
        (metric.Auc("PR"), BOTH, reference.average_precision_score(LABELS, CHANCES)),
    ],
)
def test_binary_metrics(measure, preds, wanted):
    measure.update(preds[:9], LABELS[:9])
    measure.update(oars.to_tensor(preds[9:]), oars.to_tensor(LABELS[9:, None]))
    assert measure.accumulate() == pytest.approx(wanted)
    with pytest.raises(ValueError, match="60 predictions for 9 labels"):
        measure.update(preds, LABELS[:9])
    measure.reset()
    assert measure.accumulate() == 0


def test_auc_refuses_logits():
    with pytest.raises(ValueError, match="from 0 to 1, got -2"):
        metric.Auc().update(np.array([[2.0, -2.0]]), np.array([1]))


def test_accuracy_of_a_batch_writes_its_counts():
    correct, total = oars.zeros([], "int32"), oars.zeros([], "int32")
    found = metric.accuracy(oars.to_tensor(SCORES), oars.to_tensor(CLASSES), 2, correct, total)
    assert found.item() == pytest.approx(reference.top_k_accuracy_score(CLASSES, SCORES, k=2))
    assert (correct.item(), total.item()) == (round(found.item() * 60), 60)


def test_accuracy_in_a_program():
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        x, y = (
            oars.static.data("x", [None, 5], "float64"),
            oars.static.data("y", [None, 1], "int64"),
        )
        feed = {"x": SCORES, "y": CLASSES[:, None]}
        (found,) = oars.static.Executor().run(feed=feed, fetch_list=[metric.accuracy(x, y)])
    assert found == pytest.approx((SCORES.argmax(1) == CLASSES).mean())
