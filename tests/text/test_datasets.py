"""The expected samples are Paddle 3.3.1's, apart from those that docs/differences.md lists."""

import numpy as np
import pytest

import oars
from _oars.text import housing, imdb, imikolov, movielens, translation
from tests.text.corpora import CONLL_FILES, FILES
from tests.utils.serving import publish, server  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)


def listed(dataset):
    return [[each.tolist() for each in dataset[n]] for n in range(len(dataset))]


def test_housing_is_scaled_over_both_splits():
    train, test = (oars.text.UCIHousing("housing.data", mode) for mode in ("train", "TEST"))
    features = np.array([x for x, _ in [*train, *test]])
    assert (len(train), features.dtype, test[0][1].tolist()) == (4, np.float32, [5])
    np.testing.assert_allclose(features.mean(0), 0, atol=1e-7)
    np.testing.assert_allclose(np.ptp(features, axis=0), 1, 1e-6)


def test_imdb():
    reviews = oars.text.Imdb("imdb.tgz", cutoff=1)
    assert reviews.word_idx == {b"bad": 0, b"good": 1, "<unk>": 2}
    assert listed(reviews) == [[[2, 1, 2, 2, 0], [0]], [[0, 0, 2], [1]]]


def test_imikolov():
    grams = oars.text.Imikolov("ptb.tgz", "ngram", 3, "test", 1)
    assert list(grams.word_idx) == [b"the", "<e>", "<s>", b"<unk>", b"cat", "<unk>"]
    assert listed(grams) == [[2, 5, 4], [5, 4, 1]]
    short = oars.text.Imikolov("ptb.tgz", "SEQ", 3, min_word_freq=1)
    assert listed(short) == [[[2, 0, 3], [0, 3, 1]]]


def test_movielens_leaves_the_global_generator_alone():
    before = np.random.get_state()[1].copy()
    assert listed(oars.text.Movielens("ml.zip", "test", 0.58)) == [
        [[1], [1], [0], [10], [1], [1, 0], [2, 1], [5]],
        [[2], [0], [6], [16], [1], [1, 0], [2, 1], [3]],
    ]
    assert oars.text.Movielens("ml.zip").movie_info[7].title == "Café "
    np.testing.assert_array_equal(np.random.get_state()[1], before)


def test_conll05():
    roles = oars.text.Conll05st(*CONLL_FILES)
    said, (words, *repeated, mask, _) = listed(roles)
    tags = [list(roles.label_dict)[n] for n in said[-1]]
    assert tags == ["B-A0", "I-A0", "B-V", "B-A1", "I-A1", "I-A1"]
    assert (words, mask) == ([0, 1, 2, 0, 3, 0], [0, 0, 1, 1, 1, 1])
    assert repeated == [[n] * 6 for n in (2, 0, 3, 0, 4, 0)]


def test_wmt14():
    pairs = oars.text.WMT14("wmt14.tgz", dict_size=5)
    assert (len(pairs), listed(pairs)[0]) == (2, [[0, 3, 4, 2, 1], [0, 4, 2, 3], [4, 2, 3, 1]])
    assert pairs.get_dict(reverse=True)[1][3] == "läuft"


def test_wmt16_numbers_each_language_by_its_own_words():
    pairs = oars.text.WMT16("wmt16.tgz", "test", 5, 4, "de")
    assert [pairs.get_dict(x, reverse=True)[3] for x in ("de", "en")] == ["läuft", "a"]
    assert listed(pairs) == [[[0, 4, 2, 1], [0, 3, 2], [3, 2, 1]]]


def test_wrong_files_are_named(tmp_path):
    (tmp_path / "cut.tgz").write_bytes(FILES["imdb.tgz"][:-40])
    for kind, file, cause in [
        ("Imdb", "cut.tgz", "not a whole tar"),
        ("Imdb", "ptb.tgz", "no reviews"),
        ("Movielens", "ptb.tgz", "no file ml-1m"),
        ("UCIHousing", "tags.txt", "14 numbers"),
    ]:
        with pytest.raises(ValueError, match=f"{kind}: {file} .*{cause}"):
            getattr(oars.text, kind)(file)


def test_readers_download_into_paddles_folders(server, monkeypatch, tmp_path):
    names = {housing: "housing.data", imdb: "imdb.tgz", imikolov: "ptb.tgz", movielens: "ml.zip"}
    for module, name in names.items():
        for key, value in zip(("URL", "MD5"), publish(server, name, FILES[name])):
            monkeypatch.setattr(module, key, value)
    monkeypatch.setattr(translation, "_WMT14", publish(server, "w.tgz", FILES["wmt14.tgz"]))
    old = oars.dataset
    assert [price.tolist() for _, price in old.uci_housing.test()()] == [[5]]
    assert list(old.imdb.test({b"fun": 7, "<unk>": 1})()) == [([1, 7], 0)]
    assert next(old.imikolov.train(old.imikolov.build_dict(1), 2)()) == (2, 0)
    assert next(old.movielens.train()()) == [1, 1, 0, 10, 1, [1, 0], [2, 1], [5]]
    assert (old.movielens.max_movie_id(), old.movielens.max_job_id()) == (7, 16)
    assert list(old.wmt14.test(5)()) == [([0, 4, 1], [0, 4], [4, 1])]
    folders = {path.name for path in (tmp_path / "dataset").iterdir()}
    assert folders == {"uci_housing", "imdb", "imikolov", "movielens", "wmt14"}
    assert len(server.requests) == 5
