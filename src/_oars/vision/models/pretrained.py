"""The ImageNet weights that PaddlePaddle publishes for these models."""

from typing import TypeVar

from _oars.formats.checkpoints import load
from _oars.layers import Layer
from _oars.utils import download

Model = TypeVar("Model", bound=Layer)

_FOLDER = "https://paddle-hapi.bj.bcebos.com/models/"
_MD5_SUMS = {
    "resnet18": "cf548f46534aa3560945be4b95cd11c4",
    "resnet34": "8d2275cf8706028345f78ac0e1d31969",
    "resnet50": "ca6f485ee1ab0492d38f323885b0ad80",
    "resnet101": "02f35f034ca3858e1e54d4036443c92d",
    "resnet152": "7ad16a2f1e7333859ff986138630fd7a",
    "resnext50_32x4d": "dc47483169be7d6f018fcbb7baf8775d",
    "resnext50_64x4d": "063d4b483e12b06388529450ad7576db",
    "resnext101_32x4d": "967b090039f9de2c8d06fe994fb9095f",
    "resnext101_64x4d": "98e04e7ca616a066699230d769d03008",
    "resnext152_32x4d": "18ff0beee21f2efc99c4b31786107121",
    "resnext152_64x4d": "77c4af00ca42c405fa7f841841959379",
    "wide_resnet50_2": "0282f804d73debdab289bd9fea3fa6dc",
    "wide_resnet101_2": "d4360a2d23657f059216f5d5a1a9ac93",
    "mobilenet_v2_x1.0": "0340af0a901346c8d46f4529882fb63d",
    "mobilenet_v3_small_x1.0": "34fe0e7c1f8b00b2b056ad6788d0590c",
    "mobilenet_v3_large_x1.0": "118db5792b4e183b925d8e8e334db3df",
}


def with_weights(model: Model, pretrained: bool, name: str, scale: float | None = None) -> Model:
    """`model`, which the function `name` built, with the published weights if they are wanted."""
    if pretrained:
        stem = name if scale is None else f"{name}_x{float(scale)}"
        if stem not in _MD5_SUMS:  # Paddle asserts
            raise AssertionError(f"{name}: no weights are published for the scale {scale}")
        url = f"{_FOLDER}{stem}.pdparams"
        model.set_state_dict(
            load(download.fetch(url, download.WEIGHTS_HOME, _MD5_SUMS[stem], name))
        )
    return model
