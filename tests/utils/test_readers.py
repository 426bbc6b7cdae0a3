import itertools

import pytest

from oars import reader


def test_readers_compose_and_start_again():
    source = reader.chain(reader.cache(lambda: iter([1, 2])), reader.firstn(itertools.count, 2))
    summed = reader.map_readers(lambda a, b: a + b, source, itertools.count)
    assert list(summed()) == list(summed()) == [1, 3, 2, 4]


def test_shuffle_stays_within_its_buffer():
    samples = list(reader.shuffle(lambda: range(100), 50)())
    assert sorted(samples[:50]) == list(range(50)) != samples[:50]
    assert len(samples) == 100


def test_xmap_reads_a_bounded_way_ahead_and_raises_the_mappers_error():
    source = itertools.count(-2)
    mapped = reader.xmap_readers(lambda n: 2 // n, lambda: source, 2, 4)()
    assert [next(mapped), next(mapped)] == [-1, -2]
    with pytest.raises(ZeroDivisionError):
        next(mapped)
    assert next(source) < 8


def test_readers_side_by_side_must_be_equally_long():
    readers = (lambda: range(3)), (lambda: "ab")
    assert list(reader.compose(*readers, check_alignment=False)()) == [(0, "a"), (1, "b")]
    with pytest.raises(reader.ComposeNotAligned):
        list(reader.compose(*readers)())


def test_an_error_on_a_reading_thread_reaches_the_program():
    with pytest.raises(ZeroDivisionError):
        list(reader.buffered(lambda: (1 / n for n in (1, 0)), 4)())
