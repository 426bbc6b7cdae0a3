import gzip
import io
import os
import pickle

import numpy as np
import pytest
import scipy.io
from oars.vision import datasets
from PIL import Image

import oars
from _oars.vision.datasets import flowers, voc2012
from tests.utils.serving import publish, server, tarred  # noqa: F401

PIXELS = np.random.default_rng(0).integers(0, 256, (100, 32, 32, 3), np.uint8)


def idx(array):
    header = np.array([0x800 + array.ndim, *array.shape], ">u4")
    return gzip.compress(header.tobytes() + array.astype(np.uint8).tobytes())


def png(array):
    Image.fromarray(array).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def cifar_batch(start, key):
    rows = PIXELS[start : start + 2].transpose(0, 3, 1, 2).reshape(2, -1)
    return pickle.dumps({b"data": rows, key: [start, start + 1]}, 2)


@pytest.fixture
def files(tmp_path):
    return write_files(tmp_path)


def write_files(folder):
    voc = "VOCdevkit/VOC2012"
    contents = {
        "images.gz": idx(PIXELS[:, :28, :28, 0]),
        "labels.gz": idx(np.arange(100) % 10),
        "cifar10.tgz": tarred(
            {f"c/data_batch_{n}": cifar_batch(n, b"labels") for n in (4, 2)}
            | {"c/test_batch": cifar_batch(8, b"labels"), "c/._test_batch": b"metadata"}
        ),
        "cifar100.tgz": tarred({"c/train": cifar_batch(6, b"fine_labels")}),
        "flowers.tgz": tarred({f"jpg/image_0000{n}.jpg": png(PIXELS[n]) for n in (1, 2, 3)}),
        "voc.tar": tarred(
            {f"{voc}/ImageSets/Segmentation/trainval.txt": b"1\r\n0\r\n"}
            | {f"{voc}/JPEGImages/{n}.jpg": png(PIXELS[n]) for n in (0, 1)}
            | {f"{voc}/SegmentationClass/{n}.png": png(PIXELS[n, ..., 0]) for n in (0, 1)},
            "w",
        ),
        "tree/dog/1.png": png(PIXELS[1]),
        "tree/cat/deep/0.PNG": png(PIXELS[0]),
        "tree/cat/notes.txt": b"",
    }
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    scipy.io.savemat(folder / "labels.mat", {"labels": [7, 8, 9]})
    scipy.io.savemat(folder / "setid.mat", {"tstid": [3, 1], "trnid": [2], "valid": [2]})
    return folder


@pytest.mark.parametrize("backend", ["pil", "cv2"])
@pytest.mark.parametrize(
    ("name", "paths", "length", "image", "label"),
    [
        ("MNIST", "images.gz labels.gz", 100, PIXELS[1, :28, :28, 0], [1]),
        ("FashionMNIST", "images.gz labels.gz", 100, PIXELS[1, :28, :28, 0], [1]),
        ("Cifar10", "cifar10.tgz", 4, PIXELS[3], 3),
        ("Cifar100", "cifar100.tgz", 2, PIXELS[7], 7),
        ("Flowers", "flowers.tgz labels.mat setid.mat", 2, PIXELS[1], [7]),
        ("VOC2012", "voc.tar", 2, PIXELS[0], PIXELS[0, ..., 0].tolist()),
    ],
)
def test_samples(files, backend, name, paths, length, image, label):
    paths = [files / each for each in paths.split()]
    dataset = getattr(datasets, name)(*paths, download=False, backend=backend)
    found, target = pickle.loads(pickle.dumps(dataset))[1]
    assert len(dataset) == length
    assert isinstance(found, Image.Image) if backend == "pil" else found.dtype == np.float32
    np.testing.assert_array_equal(found, image)
    assert np.array(target).tolist() == label


def test_a_dataset_is_downloaded_into_paddles_folder(server, files):  # noqa: F811
    class Served(datasets.Cifar10):
        data_url, data_md5 = publish(server, "c.tgz", (files / "cifar10.tgz").read_bytes())

    dataset = Served(mode="TEST", transform=oars.vision.transforms.ToTensor())
    assert dataset.data_file == str(files / "dataset" / "cifar" / "c.tgz")
    assert dataset[0][0].shape == [3, 32, 32]


def test_a_cifar_batch_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "c.tgz").write_bytes(tarred({"data_batch_1": pickle.dumps(Payload())}))
    with pytest.raises(ValueError, match=r"Cifar10: .* not plain data"):
        datasets.Cifar10(tmp_path / "c.tgz")
    assert not (tmp_path / "ran").exists()


def test_wrong_files_are_named(files):
    with pytest.raises(ValueError, match=r"MNIST: .*labels.gz is not .* of images"):
        datasets.MNIST(files / "labels.gz", files / "images.gz")
    with pytest.raises(ValueError, match=r"Cifar10: .* no file named data_batch"):
        datasets.Cifar10(files / "cifar100.tgz")
    with pytest.raises(AssertionError, match="VOC2012: give the path"):
        datasets.VOC2012(download=False)


def test_folders(files):
    labelled = datasets.DatasetFolder(files / "tree", transform=np.array)
    assert (labelled.classes, labelled.targets) == (["cat", "dog"], [0, 1])
    np.testing.assert_array_equal(labelled[1][0], PIXELS[1])
    plain = datasets.ImageFolder(files / "tree", is_valid_file=lambda path: path.endswith("PNG"))
    np.testing.assert_array_equal([np.array(image) for [image] in plain], PIXELS[:1])
    with pytest.raises(RuntimeError, match="ImageFolder: found no samples"):
        datasets.ImageFolder(files / "tree", extensions=[".bmp"])


def test_readers_give_flat_scaled_images(server, files, monkeypatch):  # noqa: F811
    for kind, keys, name in [
        (datasets.Cifar10, ("data_url", "data_md5"), "cifar10.tgz"),
        (datasets.MNIST, ("TEST_IMAGE_URL", "TEST_IMAGE_MD5"), "images.gz"),
        (datasets.MNIST, ("TEST_LABEL_URL", "TEST_LABEL_MD5"), "labels.gz"),
    ]:
        for key, value in zip(keys, publish(server, name, (files / name).read_bytes())):
            monkeypatch.setattr(kind, key, value)
    digit, _ = next(oars.dataset.mnist.test()())
    np.testing.assert_allclose(digit, PIXELS[0, :28, :28, 0].ravel() / 127.5 - 1, atol=1e-6)
    images, labels = zip(*oars.reader.firstn(oars.dataset.cifar.test10(cycle=True), 3)())
    assert labels == (8, 9, 8)
    np.testing.assert_allclose(images[0], PIXELS[8].transpose(2, 0, 1).ravel() / 255, 1e-6)


def test_readers_of_flowers_and_of_voc(server, files, monkeypatch):  # noqa: F811
    for module, key, name in [
        (flowers, "_IMAGES", "flowers.tgz"),
        (flowers, "_LABELS", "labels.mat"),
        (flowers, "_SPLITS", "setid.mat"),
        (voc2012, "_ARCHIVE", "voc.tar"),
    ]:
        monkeypatch.setattr(module, key, publish(server, name, (files / name).read_bytes()))
    photograph, mask = next(oars.dataset.voc2012.train()())
    np.testing.assert_array_equal(photograph, PIXELS[1])
    np.testing.assert_array_equal(mask, PIXELS[1, ..., 0])
    expected = [(png(PIXELS[1]), 6), (png(PIXELS[3]), 8)]
    assert list(oars.dataset.flowers.train(mapper=tuple)()) == expected
    assert next(oars.dataset.flowers.test(use_xmap=False)())[0].shape == (3 * 224 * 224,)
