import numpy as np
import pytest
from oars.io.dataloader.collate import default_collate_fn

import oars
from oars import io


def test_numpy_seeds_give_paddles_orders():
    np.random.seed(1)
    assert list(io.RandomSampler(range(8))) == [7, 2, 1, 6, 0, 4, 3, 5]
    np.random.seed(1)
    assert list(io.RandomSampler(range(8), True, 5)) == [5, 3, 4, 0, 7]
    assert list(io.DistributedBatchSampler(range(11), 2, 3, 1, True)) == [[4, 10], [9, 3]]


def test_splits_follow_the_frameworks_seed():
    def drawn():
        oars.seed(3)
        parts = io.random_split(range(20), [0.33, 0.67])
        return [list(each) for each in parts], list(io.SubsetRandomSampler(range(5, 15)))

    (first, second), subset = drawn()
    assert ([first, second], subset) == drawn()
    assert len(first) == 7 and sorted(first + second) == list(range(20))
    assert sorted(subset) == list(range(5, 15)) != subset


@pytest.mark.parametrize("count", [0, 1, 7, 12])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_get_equal_shares(count, drop_last):
    ranks = [io.DistributedBatchSampler(range(count), 2, 3, n, True, drop_last) for n in range(3)]
    shares = [list(each) for each in ranks]
    assert [len(each) for each in shares] == [len(each) for each in ranks]
    assert drop_last or {n for each in shares for batch in each for n in batch} == set(range(count))
    ranks[0].set_epoch(0)
    assert list(ranks[0]) == shares[0]


def test_weights_by_row():
    sampler = io.WeightedRandomSampler(oars.to_tensor([[0.0, 2, 0], [3, 0, 0]]), 2)
    assert list(sampler) == [1, 1, 0, 0] and len(sampler) == 4


def test_joined_datasets():
    assert list(io.ConcatDataset(["ab", "", "c"])) == ["a", "b", "c"]
    assert io.ConcatDataset(["ab", "c"])[-2] == "b"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: io.ComposeDataset(["a", "bc"]), AssertionError, r"\[1, 2\]"),
        (lambda: io.ChainDataset(["a"]), AssertionError, "iterable"),
        (lambda: io.random_split("abc", [4, -1]), ValueError, "at least 0"),
        (lambda: io.RandomSampler("a", num_samples=2), ValueError, "2 of 1"),
        (lambda: list(io.WeightedRandomSampler([1, np.nan], 1)), AssertionError, "finite"),
        (lambda: io.BatchSampler("a", batch_size=0), AssertionError, "batch_size"),
        (lambda: default_collate_fn([np.ones(1), np.ones(2)]), ValueError, r"\[1\] and \[2\]"),
        (lambda: default_collate_fn([(1,), (1, 2)]), RuntimeError, "fields"),
        (lambda: default_collate_fn([None]), TypeError, "NoneType"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
